"""Puts edits into a file's bytes, and changes no other byte."""

from __future__ import annotations

import codecs
import json
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, repeat

from jaxstatic_lint.findings import Edit, Position
from jaxstatic_lint.syntax.decoding import declared_encoding
from jaxstatic_lint.syntax.notebook import is_notebook

_LINE_END = re.compile(r"\r\n?|\n")
_JSON_STRING = re.compile(r'"(?:[^"\\]++|\\.)*+"')
_JSON_CHARACTER = re.compile(r"\\u[dD][89abAB]..\\u[dD][c-fC-F]..|\\u....|\\.|.")
_JSON_PUNCTUATION = re.compile(r"[\s,:]*+")


def splice(path: str, content: bytes, edits: Sequence[Edit]) -> bytes:
    """`edits` do not overlap. Raises `ValueError` if one does not fit the file or its encoding."""
    body = content.removeprefix(codecs.BOM_UTF8)
    encoding = "utf-8" if is_notebook(path) else declared_encoding(content)
    text = body.decode(encoding)
    if text.encode(encoding) != body:
        raise ValueError(f"saving it as {encoding} would change other bytes")
    pieces = []
    done = 0
    replacements = _in_notebook(text, edits) if is_notebook(path) else _in_text(text, edits)
    for start, end, new in sorted(replacements, key=lambda replacement: replacement[:2]):
        pieces += [text[done:start], new]
        done = end
    return content[: len(content) - len(body)] + "".join([*pieces, text[done:]]).encode(encoding)


def _in_text(text: str, edits: Iterable[Edit]) -> Iterator[tuple[int, int, str]]:
    breaks = list(_LINE_END.finditer(text))
    starts = [0, *(match.end() for match in breaks)]
    ends = [*(match.start() for match in breaks), len(text)]

    def offset(position: Position) -> int:
        row = position.row - 1
        if not 0 <= row < len(starts) or not 0 < position.column <= ends[row] - starts[row] + 1:
            raise ValueError("an edit lies outside the text, which may have changed")
        return starts[row] + position.column - 1

    for edit in edits:
        start, end = offset(edit.span.start), offset(edit.span.end)
        nearest = breaks[min(edit.span.end.row, len(breaks)) - 1][0] if breaks else "\n"
        line_ends = chain(_LINE_END.findall(text, start, end), repeat(nearest))
        first, *rest = edit.content.split("\n")
        yield start, end, first + "".join(next(line_ends) + line for line in rest)


def _in_notebook(document: str, edits: Sequence[Edit]) -> Iterator[tuple[int, int, str]]:
    cells = _members(document, _members(document, document.index("{"))["cells"][0])
    for number in {edit.span.cell for edit in edits}:
        if number is None or number not in cells:
            raise ValueError("an edit lies outside the cells, which may have changed")
        start, end = _members(document, cells[number][0])["source"]
        strings = list(_JSON_STRING.finditer(document, start, end))
        if not strings:
            raise ValueError("an edit lies in an empty cell")
        offsets = [
            character.start()
            for string in strings
            for character in _JSON_CHARACTER.finditer(document, string.start() + 1, string.end() - 1)
        ]
        offsets.append(strings[-1].end() - 1)
        # Jupyter stores a cell as a list with one string a line.
        between_lines = f'",{document[start + 1 : strings[0].start()]}"' if document[start] == "[" else ""
        code = "".join(json.loads(string[0]) for string in strings)
        for first, last, new in _in_text(code, (edit for edit in edits if edit.span.cell == number)):
            lines = [json.dumps(line, ensure_ascii=document.isascii())[1:-1] for line in new.split("\n")]
            yield offsets[first], offsets[last], f"\\n{between_lines}".join(lines)


def _members(document: str, start: int) -> dict[str | int, tuple[int, int]]:
    """Where the values of the JSON object or array at `start` are, by key or by number from 1."""
    decoder = json.JSONDecoder()

    def skip_punctuation(position: int) -> int:
        match = _JSON_PUNCTUATION.match(document, position)
        return match.end() if match else position

    members: dict[str | int, tuple[int, int]] = {}
    end = start + 1
    while document[(position := skip_punctuation(end))] not in "]}":
        key: str | int = len(members) + 1
        if document[start] == "{":
            key, end = decoder.raw_decode(document, position)
            position = skip_punctuation(end)
        end = decoder.raw_decode(document, position)[1]
        members[key] = (position, end)
    return members
