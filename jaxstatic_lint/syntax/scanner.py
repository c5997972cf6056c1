"""A rough tokeniser for text that the running Python may reject. It never fails, and runs in linear time.

`tokenize` cannot serve: it stops at the first error, and knows only its own version's f-strings.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

OPENERS = frozenset("([{")
CLOSERS = frozenset(")]}")

_CODE = re.compile(r"""#[^\n]*+|\\\n|(\w*+)('''|\"\"\"|'|")|\w++|\*\*|//|<<|>>|[^ \t\f]""")
_FORMATTED_PREFIXES = frozenset({"f", "fr", "rf", "t", "tr", "rt"})


class _Literal(NamedTuple):
    """The text part of an f-string, or of a format specification in one."""

    quote: str
    is_specification: bool = False


@cache
def _string_body(quote: str) -> re.Pattern[str]:
    mark = quote[0]
    if len(quote) == 1:
        return re.compile(rf"(?:[^\\\n{mark}]++|\\.?)*+{mark}?", re.DOTALL)
    return re.compile(rf"(?>(?:[^\\{mark}]++|\\.?|{mark}(?!{mark}{mark}))*)(?:{quote})?", re.DOTALL)


@cache
def _literal_stop(literal: _Literal) -> re.Pattern[str]:
    stops = [r"\\[^{}]", literal.quote]
    if literal.is_specification:
        stops.append(r"[{}]")
    else:
        stops += [r"\{\{?", r"\n"] if len(literal.quote) == 1 else [r"\{\{?"]
    return re.compile("|".join(stops))


def tokens(text: str, start: int = 0) -> Iterator[tuple[str, int]]:
    """Each token with the offset of its end, less comments and the line ends that are inside brackets.

    Of a string only the prefix and opening quote are given. An f-string's fields follow as code in braces,
    and a `\\N{...}` passes for one.
    """
    nesting: list[str | _Literal] = []
    position = start
    while True:
        inner = nesting[-1] if nesting else ""
        match = (_literal_stop(inner) if isinstance(inner, _Literal) else _CODE).search(text, position)
        if match is None:
            return
        token, position = match[0], match.end()
        if isinstance(inner, _Literal):
            if token == "{":
                nesting.append(token)
                yield token, position
            elif token != "{{" and token[0] != "\\":
                nesting.pop()
                if inner.is_specification:
                    nesting.pop()
                    yield "}", position
                if token == "\n" or (inner.is_specification and token != "}"):
                    position = match.start()
        elif quote := match[2]:
            if match[1].lower() in _FORMATTED_PREFIXES:
                nesting.append(_Literal(quote))
            elif body := _string_body(quote).match(text, position):
                position = body.end()
            yield token, match.end()
        elif token == ":" and len(nesting) > 1 and isinstance(outer := nesting[-2], _Literal):
            nesting.append(_Literal(outer.quote, is_specification=True))
        elif token[0] != "#" and token != "\\\n" and not (token == "\n" and nesting):
            if token in OPENERS:
                nesting.append(token)
            elif token in CLOSERS and nesting:
                nesting.pop()
            yield token, position


def logical_line_end(text: str, start: int) -> int:
    """The offset of the line end that closes the logical line beginning at `start`."""
    return next((end - 1 for token, end in tokens(text, start) if token == "\n"), len(text))
