"""Sizes that change from one iteration to the next, and settings that unseen code may change."""

from __future__ import annotations

from jaxstatic_lint.engine.values.base import PLAIN_NUMBERS, SIZE, Const, Value, kind_of
from jaxstatic_lint.engine.values.containers import CONTENT, Dict, Entries, Seq
from jaxstatic_lint.engine.values.heap import Heap
from jaxstatic_lint.engine.values.integers import difference, formula_of
from jaxstatic_lint.engine.values.objects import Instance

MAX_DEPTH = 3


def has_drifted(before: object, after: object, depth: int = 0) -> bool:
    """Whether an integer or a shape, perhaps inside a structure, is known to be another than it was."""
    if before is after or depth > MAX_DEPTH or not isinstance(before, Value) or not isinstance(after, Value):
        return False
    if formula_of(before) is not None and formula_of(after) is not None:
        return difference(before, after) != 0
    pairs: list[tuple[object, object]]
    if type(before) is Seq and type(after) is Seq:
        pairs = list(zip(before.members(), after.members(), strict=False))
    elif type(before) is Dict and type(after) is Dict:
        old = before.entries.known
        pairs = [(old[key][1], pair[1]) for key, pair in after.entries.known.items() if key in old]
    elif type(before) is Instance and type(after) is Instance:
        pairs = [
            (before.cells.get(key), value) for key, value in after.cells.items() if isinstance(value, Value)
        ]
    else:
        return after.is_reshaped(before)
    return any(has_drifted(one, two, depth + 1) for one, two in dict.fromkeys(pairs))


def loosened(value: Value) -> Value:
    """Without the sizes that only one iteration has."""
    if type(value) is Const and type(value.value) is int:
        return SIZE
    return value.with_any_sizes()


def forget_settings(heap: Heap, holder: Value, depth: int = 0) -> None:
    """Unseen code may set the integers in a dict, or in a mutable object that holds only plain data."""
    if type(holder) is not Dict and type(holder) is not Instance:
        return

    seen: set[Value] = set()

    def forgotten(value: Value) -> Value:
        if type(value) is Const and kind_of(value) == "int":
            return PLAIN_NUMBERS["int"]
        if depth < MAX_DEPTH and value not in seen:
            seen.add(value)
            forget_settings(heap, value, depth + 1)
        return value

    if type(holder) is Dict:
        known, rest = holder.entries.known, holder.entries.rest
        changed = {key: (name, forgotten(value)) for key, (name, value) in known.items()}
        if changed != known:
            heap.write(holder, CONTENT, Entries(changed, rest))
    elif type(holder) is Instance and _is_settings(holder):
        for key, value in list(holder.cells.items()):
            if isinstance(value, Value) and (new := forgotten(value)) is not value:
                heap.write(holder, key, new)


def _is_settings(instance: Instance) -> bool:
    cls = instance.cls
    is_frozen = cls.family == "namedtuple" or (cls.record is not None and cls.record.hashing == "fields")
    has_data = any(getattr(value, "is_array", False) for value in instance.cells.values())
    return not is_frozen and not has_data and cls.find("__call__") is None
