"""Merging what two paths know into one description."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from jaxstatic_lint.engine.values.base import (
    UNKNOWN,
    Const,
    Static,
    Union,
    Unknown,
    Value,
    is_doubtful,
    kind_of,
    static,
)
from jaxstatic_lint.engine.values.containers import CONTENT, Dict, Entries, Many, Seq
from jaxstatic_lint.engine.values.heap import OnEveryPath
from jaxstatic_lint.engine.values.objects import External, Imported, Instance, ModuleRef

MAX_OPTIONS = 4
MAX_DEPTH = 4
#: For one joiner. A few lines can build a tree with millions of ways through it.
MAX_STRUCTURES = 2000


class Joiner:
    """`doubtful`: the paths were chosen by a switch, so a fault on only one of them proves nothing."""

    __slots__ = ("born", "depth", "doubtful", "structures")

    def __init__(self, born: int, doubtful: bool) -> None:
        self.born = born
        self.doubtful = doubtful
        self.depth = self.structures = 0

    def all(self, values: Iterable[Value]) -> Value:
        result: Value | None = None
        for value in values:
            result = value if result is None else self.values(result, value)
        return result or UNKNOWN

    def values(self, a: Value, b: Value) -> Value:
        if a is b:
            return a
        if type(a) is Imported or type(b) is Imported:
            return UNKNOWN
        if type(a) is not Union and type(b) is not Union and (merged := self._merged(a, b)):
            return merged
        doubtful, born = self.doubtful, self.born
        options: list[Value] = []
        for side in (a, b):
            if type(side) is Union:
                doubtful, born = doubtful or side.doubtful, min(born, side.born)
            for option in side.options if type(side) is Union else (side,):
                self._add(options, option)
        if len(options) == 1:
            return options[0]
        has_unknown = any(type(option) is Unknown for option in options)
        if len(options) > MAX_OPTIONS or (has_unknown and (doubtful or not any(o.is_array for o in options))):
            return UNKNOWN
        return Union(tuple(options), doubtful, born)

    def _add(self, options: list[Value], new: Value) -> None:
        for index, option in enumerate(options):
            if merged := (option if option is new else self._merged(option, new)):
                options[index] = merged
                return
        options.append(new)

    def _merged(self, a: Value, b: Value) -> Value | None:
        kind = type(a)
        if kind is Const or kind is Static:
            return self._plain(a, b) if type(b) is Const or type(b) is Static else None
        if kind is not type(b):
            return None
        if kind is Unknown:
            return UNKNOWN
        if type(a) is External and type(b) is External:
            return a if a.name == b.name else None
        if type(a) is ModuleRef and type(b) is ModuleRef:
            return a if (a.path, a.folders) == (b.path, b.folders) else None
        if kind is not Seq and kind is not Dict and kind is not Instance:
            return a.merged(b)
        self.structures += 1
        if self.depth >= MAX_DEPTH or (self.depth and self.structures > MAX_STRUCTURES):
            return UNKNOWN
        self.depth += 1
        merged = self._structures(a, b)
        self.depth -= 1
        return merged

    def _plain(self, a: Value, b: Value) -> Value | None:
        kinds = {kind_of(a), kind_of(b)}
        if type(a) is Const and type(b) is Const:
            if len(kinds) == 1 and a.value == b.value:
                return a
            if not kinds <= {"int", "float"}:
                return None
        if type(a) is Static and type(b) is Static and a.formula is not None and a.formula == b.formula:
            return a
        if "NoneType" in kinds:
            return None
        kind = "float" if kinds == {"int", "float"} else kinds.pop() if len(kinds) == 1 else ""
        return static(kind, self.doubtful or is_doubtful(a) or is_doubtful(b))

    def _structures(self, a: Value, b: Value) -> Value | None:
        if type(a) is Seq and type(b) is Seq and a.kind == b.kind:
            return Seq(self.born, a.kind, self.cells(CONTENT, a.content, b.content))
        if type(a) is Dict and type(b) is Dict:
            return Dict(self.born, self.cells(CONTENT, a.entries, b.entries), a.is_ordered)
        if type(a) is Instance and type(b) is Instance and a.cls is b.cls:
            merged = Instance(self.born, a.cls, a.assumed or b.assumed)
            for key in {**a.cells, **b.cells}:
                merged.cells[key] = self.cells(key, a.cells.get(key), b.cells.get(key))
            return merged
        return None

    def cells(self, key: object, a: Any, b: Any) -> Any:
        """Join two states of one cell. None is a cell that was never written."""
        if a is b:
            return a
        if a is None or b is None:
            known = b if a is None else a
            return None if isinstance(known, OnEveryPath) else known
        if isinstance(a, Value) and isinstance(b, Value):
            return self.values(a, b)
        if type(a) is Entries:
            return self._entries(a, b)
        if key != CONTENT:
            return a
        if type(a) is tuple and type(b) is tuple and len(a) == len(b):
            return tuple(self.values(x, y) for x, y in zip(a, b, strict=True))
        members = [m for side in (a, b) for m in ((side.element,) if type(side) is Many else side)]
        varies = not self.doubtful and all(side.varies for side in (a, b) if type(side) is Many)
        return Many(Joiner(self.born, True).at_depth(self.depth).all(members), varies)

    def at_depth(self, depth: int) -> Joiner:
        self.depth = depth
        return self

    def _entries(self, a: Entries, b: Entries) -> Entries:
        known = {
            key: (pair[0], self.values(pair[1], b.known[key][1]))
            for key, pair in a.known.items()
            if key in b.known
        }
        if a.rest is None and b.rest is None and len(known) == len(a.known) == len(b.known):
            return Entries(known)
        return Entries(known, UNKNOWN)
