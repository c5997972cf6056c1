"""Mutable state with undo, so that branches and entry points do not see each other's writes."""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from jaxstatic_lint.engine.values.base import Value

_RANGE = 1 << 40
_ranges = itertools.count(1)


class Mutable(Value):
    """Everything that can change is a cell. A missing cell reads as None."""

    __slots__ = ("born", "cells")

    born: int
    cells: dict[Any, Any]


class Cells(Mutable):
    """A bare table whose changes follow the path, for a model's own state."""

    __slots__ = ()

    def __init__(self, born: int) -> None:
        self.born = born
        self.cells = {}


class OnEveryPath:
    """The content of a cell that survives a join only if every path has written one."""

    __slots__ = ()


Writes = dict[tuple[Mutable, Any], Any]
Mark = tuple[int, int]


def _put(owner: Mutable, key: Any, value: Any) -> None:
    if value is None:
        owner.cells.pop(key, None)
    else:
        owner.cells[key] = value


class Heap:
    """Each heap dates its objects within a range of its own, so it can tell them from any other heap's."""

    __slots__ = ("base", "clock", "floor", "limit", "log")

    def __init__(self) -> None:
        self.base = self.clock = self.floor = next(_ranges) * _RANGE
        self.limit = self.base + _RANGE
        self.log: list[tuple[Mutable, Any, Any]] = []

    def tick(self) -> int:
        self.clock += 1
        return self.clock

    def is_older(self, born: int, moment: int) -> bool:
        return not moment <= born < self.limit

    def write(self, owner: Mutable, key: Any, value: Any) -> None:
        if not self.floor <= owner.born < self.limit:
            self.log.append((owner, key, owner.cells.get(key)))
        if value is None:
            owner.cells.pop(key, None)
        else:
            owner.cells[key] = value

    def begin(self) -> Mark:
        mark = (len(self.log), self.floor)
        self.clock += 1
        self.floor = self.clock
        return mark

    def undo(self, mark: Mark) -> Writes:
        """Restore the objects that are older than `mark`, and return what had been written to them."""
        length, self.floor = mark
        writes: Writes = {}
        log = self.log
        for owner, key, old in reversed(log[length:]):
            cells = owner.cells
            writes.setdefault((owner, key), cells.get(key))
            if old is None:
                cells.pop(key, None)
            else:
                cells[key] = old
        del log[length:]
        return writes

    @contextmanager
    def isolated(self) -> Iterator[None]:
        """Undo the block's writes when it ends."""
        mark = self.begin()
        try:
            yield
        finally:
            self.undo(mark)

    @contextmanager
    def suspended(self) -> Iterator[None]:
        """Hide this heap's writes to other heaps' objects, so that a module loads the same way every time."""
        hidden = []
        for owner, key, old in reversed(self.log):
            if self.is_older(owner.born, self.base):
                hidden.append((owner, key, owner.cells.get(key)))
                _put(owner, key, old)
        try:
            yield
        finally:
            for owner, key, value in reversed(hidden):
                _put(owner, key, value)
