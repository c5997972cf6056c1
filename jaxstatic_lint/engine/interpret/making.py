"""Making containers and instances on a heap."""

from __future__ import annotations

from collections.abc import Callable, Iterable

from jaxstatic_lint.engine.values.base import UNKNOWN, Value
from jaxstatic_lint.engine.values.containers import CONTENT, MAX_ITEMS, Dict, Entries, Many, Seq
from jaxstatic_lint.engine.values.heap import Heap
from jaxstatic_lint.engine.values.joins import Joiner
from jaxstatic_lint.engine.values.objects import Class, Instance


class ValueMaker:
    def __init__(self, heap: Heap) -> None:
        self.heap = heap

    def sequence(self, kind: str, items: Iterable[Value]) -> Seq:
        content = tuple(items)
        if len(content) > MAX_ITEMS:
            return self.many(kind, self.any_of(content))
        return Seq(self.heap.clock, kind, content)

    def new_tuple(self, *items: Value) -> Seq:
        return self.sequence("tuple", items)

    def many(self, kind: str, element: Value, varies: bool = False) -> Seq:
        return Seq(self.heap.clock, kind, Many(element, varies))

    def new_dict(self, entries: Entries) -> Dict:
        return Dict(self.heap.clock, entries)

    def instance(self, cls: Class, assumed: bool = False) -> Instance:
        return Instance(self.heap.clock, cls, assumed)

    def joiner(self, doubtful: bool) -> Joiner:
        return Joiner(self.heap.tick(), doubtful)

    def any_of(self, values: Iterable[Value]) -> Value:
        """One of `values`, with no way to tell which."""
        return self.joiner(True).all(values)

    def forgetting_writes(self, action: Callable[[], Value]) -> Value:
        """Run code whose changes hold only for a while, so that what it changes is unknown from here on."""
        heap = self.heap
        mark = heap.begin()
        try:
            return action()
        finally:
            for (owner, key), value in heap.undo(mark).items():
                if key == CONTENT and type(owner) in (Seq, Dict):
                    value = Many(UNKNOWN) if type(owner) is Seq else Entries({}, UNKNOWN)
                heap.write(owner, key, UNKNOWN if isinstance(value, Value) else value)
