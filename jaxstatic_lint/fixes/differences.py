"""The lines that fixes changed. `difflib` alone takes time in the square of their number."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from difflib import Match, SequenceMatcher
from typing import TypeVar

_Line = TypeVar("_Line", bound=str | bytes)


class LineMatcher(SequenceMatcher[_Line]):
    """Fixes move no line, so one that stands once on each side is a match. `difflib` does the rest."""

    def __init__(self, before: Sequence[_Line], after: Sequence[_Line]) -> None:
        super().__init__(None, before, after)
        self._before, self._after = before, after

    def get_matching_blocks(self) -> list[Match]:
        blocks: list[Match] = []
        for block in self._matches():
            last = blocks[-1] if blocks else None
            if last and (last.a + last.size, last.b + last.size) == block[:2]:
                blocks[-1] = last._replace(size=last.size + block.size)
            elif block.size:
                blocks.append(block)
        return [*blocks, Match(len(self._before), len(self._after), 0)]

    def _matches(self) -> Iterator[Match]:
        before, after = self._before, self._after
        old_counts, new_counts = Counter(before), Counter(after)
        rows = {line: row for row, line in enumerate(after) if old_counts[line] == new_counts[line] == 1}
        anchors = [Match(row, rows[line], 1) for row, line in enumerate(before) if line in rows]
        old = new = 0
        for anchor in (*anchors, Match(len(before), len(after), 0)):
            if anchor.b >= new:
                between = SequenceMatcher(None, before[old : anchor.a], after[new : anchor.b])
                yield from (Match(old + a, new + b, size) for a, b, size in between.get_matching_blocks())
                yield anchor
                old, new = anchor.a + 1, anchor.b + 1


def unified(before: Sequence[bytes], after: Sequence[bytes], label: bytes) -> Iterator[bytes]:
    for number, hunk in enumerate(LineMatcher(before, after).get_grouped_opcodes()):
        if not number:
            yield b"--- %s\n+++ %s\n" % (label, label)
        yield b"@@ -%s +%s @@\n" % (_rows(hunk[0][1], hunk[-1][2]), _rows(hunk[0][3], hunk[-1][4]))
        for kind, start, end, new_start, new_end in hunk:
            yield from ((b" " if kind == "equal" else b"-") + line for line in before[start:end])
            yield from (b"+" + line for line in after[new_start:new_end] if kind != "equal")


def _rows(start: int, end: int) -> bytes:
    count = end - start
    return b"%d" % (start + 1) if count == 1 else b"%d,%d" % (start + bool(count), count)
