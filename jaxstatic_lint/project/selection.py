"""Which rules a list of codes and prefixes turns on."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from jaxstatic_lint.findings.catalogue import RULES
from jaxstatic_lint.project.errors import UsageError, nearest

UNREADABLE = "JXS901"


def unknown_rule(word: str) -> str:
    codes = {**{rule.name: rule.code for rule in RULES.values()}, **{code: code for code in RULES}}
    match = nearest(word, codes)
    advice = f"did you mean `{codes[match]}`?" if match else "`jaxstatic-lint rule` lists them"
    return f"unknown rule code `{word}`; {advice}"


def parse_selectors(words: Iterable[str], where: str) -> tuple[str, ...]:
    """Codes or their prefixes, in any case, with or without commas between them."""
    selectors = tuple(part.upper() for word in words for part in word.replace(",", " ").split())
    for selector in selectors:
        if not selector.startswith("JXS") or not any(code.startswith(selector) for code in RULES):
            raise UsageError(f"{where}: {unknown_rule(selector)}")
    return selectors


def enabled_codes(
    select: Sequence[str] | None, extend_select: Sequence[str], ignore: Sequence[str]
) -> frozenset[str]:
    """The longest matching selector decides, and `ignore` wins a tie.

    JXS901 needs no selecting: a file that we could not read must not pass for a clean one.
    """

    def longest(code: str, selectors: Iterable[str]) -> int:
        return max((len(selector) for selector in selectors if code.startswith(selector)), default=0)

    enabled = set()
    for code, rule in RULES.items():
        by_default = code == UNREADABLE or (select is None and rule.on_by_default)
        if (longest(code, (*(select or ()), *extend_select)) or by_default) > longest(code, ignore):
            enabled.add(code)
    return frozenset(enabled)
