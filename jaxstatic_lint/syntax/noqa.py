"""Suppression comments, read exactly as flake8 reads them, so that all front ends agree."""

from __future__ import annotations

import io
import re
import tokenize
import warnings
from functools import lru_cache

from jaxstatic_lint.findings import Span
from jaxstatic_lint.syntax.source import SourceText

_LINE_MARKER = re.compile(r"# noqa(?::\s?(?P<codes>(?:[A-Z]+[0-9]+[,\s]*)+))?", re.IGNORECASE)
_FILE_MARKER = re.compile(r"^[^\S\n]*+# flake8[:=][^\S\n]*+noqa", re.IGNORECASE | re.MULTILINE)


def is_suppressed(source: SourceText, span: Span, code: str) -> bool:
    """Whether a comment silences `code` on the first line of `span`, or in the whole file."""
    if _is_file_suppressed(source.text):
        return True
    row = source.text_rows(span)[0]
    marker = _markers(source.text).get(row)
    if marker is None:
        return False
    return marker["codes"] is None or code.startswith(tuple(marker["codes"].replace(",", " ").split()))


@lru_cache(maxsize=16)
def _is_file_suppressed(text: str) -> bool:
    return _FILE_MARKER.search(text) is not None


@lru_cache(maxsize=16)
def _markers(text: str) -> dict[int, re.Match[str]]:
    """The marker that governs each row: the first in its group of lines, even if it is in a string."""
    if not _LINE_MARKER.search(text):
        return {}
    lines = io.StringIO(text).readlines()
    try:
        groups = _joined_rows(text)
    except (tokenize.TokenError, SyntaxError, ValueError):
        groups = [range(row, row + 1) for row in range(1, len(lines) + 1)]
    markers: dict[int, re.Match[str]] = {}
    for rows in groups:
        if marker := _LINE_MARKER.search("".join(lines[rows.start - 1 : rows.stop - 1])):
            markers.update(dict.fromkeys(rows, marker))
    return markers


def _joined_rows(text: str) -> list[range]:
    """Multi-line strings and backslashes join lines; brackets do not."""
    groups = []
    first = None
    with warnings.catch_warnings(action="ignore"):
        for token in tokenize.generate_tokens(io.StringIO(text).readline):
            if token.type != tokenize.DEDENT:
                first = first or token.start[0]
                if token.type in (tokenize.NL, tokenize.NEWLINE):
                    groups.append(range(first, token.end[0] + 1))
                    first = None
    return groups
