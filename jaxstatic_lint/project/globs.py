"""The globs of a `.gitignore` pattern. `fnmatch` has neither git's escapes nor its named classes."""

from __future__ import annotations

import re

_NEVER = "(?!)"
_TOKEN = re.compile(r"\\.|\[[!^]?+\]?+(?>(?:\[:[^\]]*:\]|\\.|[^\]])*)\]|.", re.DOTALL)
_MEMBER = re.compile(r"\[:([^\]]*):\]|\\?(.)(?:-\\?(.))?", re.DOTALL)
_NAMED_CLASSES = {
    "alnum": "0-9A-Za-z",
    "alpha": "A-Za-z",
    "blank": r" \t",
    "cntrl": r"\x00-\x1f\x7f",
    "digit": "0-9",
    "graph": "!-~",
    "lower": "a-z",
    "print": " -~",
    "punct": r"!-/:-@\[-`{-~",
    "space": r" \t\n\r",
    "upper": "A-Z",
    "xdigit": "0-9A-Fa-f",
}


def split_glob(glob: str) -> list[str]:
    """One glob for each name in the path. A slash in brackets separates nothing."""
    parts = [""]
    for token in _TOKEN.findall(glob):
        if token in ("/", "\\/"):
            parts.append("")
        else:
            parts[-1] += token
    return parts


def compile_glob(glob: str) -> re.Pattern[str]:
    """To be used with `fullmatch`. As in git, a malformed glob matches nothing."""
    between_stars = [""]
    for token in _TOKEN.findall(glob):
        if token == "*":
            between_stars.append("")
        else:
            between_stars[-1] += _one_character(token)
    first, *rest = between_stars
    # Each middle part takes its first match for good, so many stars cannot make matching slow.
    middle = "".join(f"(?>.*?{part})" for part in rest[:-1])
    return re.compile(first + middle + (f".*{rest[-1]}" if rest else ""), re.DOTALL)


def _one_character(token: str) -> str:
    if token in ("[", "\\"):
        return _NEVER
    if not token.startswith("["):
        return "." if token == "?" else re.escape(token[-1])
    is_negated = token[1] in "!^"
    members = ""
    for member in _MEMBER.finditer(token[1 + is_negated : -1]):
        name, low, high = member.groups()
        if name is None:
            members += re.escape(low) + (f"-{re.escape(high)}" if high and high > low else "")
        elif name in _NAMED_CLASSES:
            members += _NAMED_CLASSES[name]
        else:
            return _NEVER
    return f"[{'^' * is_negated}{members}]"
