"""What cached results rest on, in a size that is linear in the project.

Files of one package rest on much the same things. So each path, with its fingerprint, is one row of a
shared table, and a result names runs of rows. Rows are added as they are met, which keeps runs long.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from itertools import accumulate

Dependency = tuple[str, str]
#: The start and the end of each run of rows.
Runs = Sequence[Sequence[int]]


class DependencyTable:
    def __init__(self, rows: Iterable[Sequence[str]] = ()) -> None:
        self.rows: list[Dependency] = [(path, state) for path, state in rows]
        self._numbers: dict[Dependency, int] = {}
        # One byte a row, so that `find` scans a run at once.
        self._is_current = bytearray(len(self.rows))

    def add(self, dependencies: Iterable[Dependency]) -> Runs:
        numbers = self._numbers = self._numbers or {row: number for number, row in enumerate(self.rows)}
        wanted = set()
        for dependency in dependencies:
            if dependency not in numbers:
                numbers[dependency] = len(self.rows)
                self.rows.append(dependency)
                self._is_current.append(0)
            wanted.add(numbers[dependency])
        starts = sorted(number for number in wanted if number - 1 not in wanted)
        ends = sorted(number + 1 for number in wanted if number + 1 not in wanted)
        return list(zip(starts, ends, strict=True))

    def listed(self, runs: Runs) -> list[Dependency]:
        return [row for start, end in runs for row in self.rows[start:end]]

    def all_hold(self, runs: Runs, holds: Callable[[Dependency], bool]) -> bool:
        """A row that has held once is not asked about again."""
        for start, end in runs:
            while (start := self._is_current.find(0, start, end)) >= 0:
                if not holds(self.rows[start]):
                    return False
                self._is_current[start] = 1
        return True

    def compacted(self, used: Sequence[Runs]) -> tuple[list[Dependency], list[Runs]]:
        """Only the rows that are `used`, and the runs as they are numbered among those."""
        is_used = bytearray(len(self.rows))
        for runs in used:
            for start, end in runs:
                is_used[start:end] = b"\1" * (end - start)
        renumbered = [0, *accumulate(is_used)]
        rows = [row for row, is_kept in zip(self.rows, is_used, strict=True) if is_kept]
        return rows, [_joined((renumbered[start], renumbered[end]) for start, end in runs) for runs in used]


def _joined(runs: Iterable[tuple[int, int]]) -> Runs:
    joined: list[tuple[int, int]] = []
    for start, end in runs:
        joined.append((joined.pop()[0] if joined and joined[-1][1] == start else start, end))
    return joined
