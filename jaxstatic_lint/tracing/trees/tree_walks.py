"""Going through several pytrees side by side, also where a list's length is unknown."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from jaxstatic_lint.engine import UNKNOWN, Dict, Entries, Instance, Many, Seq, Union, Value
from jaxstatic_lint.tracing.context import Machine
from jaxstatic_lint.tracing.trees.pytrees import SEQUENCES, is_static_field, registration_of
from jaxstatic_lint.tracing.values.arrays import LEAF, TREE, Array

MAX_DEPTH = 8
#: Given the parts that stand at one place. It returns what takes their place, or None to go inside them.
Visit = Callable[[Sequence[Value]], Value | None]


def is_node(value: Value) -> bool:
    """Whether `walk` can go inside it."""
    if type(value) is Instance:
        registration = registration_of(value.cls)
        return bool(
            registration and value.cls.record and not registration.flatten and not registration.rebuild
        )
    return type(value) in (Dict, Union) or (type(value) is Seq and value.kind in SEQUENCES)


def walk(vm: Machine, trees: Sequence[Value], visit: Visit, depth: int = 0) -> Value:
    """A tree like the first. Unknown where `visit` asks to go inside something that is no node."""
    if (result := visit(trees)) is not None:
        return result
    first, *rest = trees
    if depth > MAX_DEPTH or not is_node(first) or not vm.spend():
        return UNKNOWN

    def child(step: object, member: Value) -> Value:
        return walk(vm, [member, *(_part(other, first, step) for other in rest)], visit, depth + 1)

    if type(first) is Seq:
        content = first.content
        if isinstance(content, Many):
            return vm.many(first.kind, child(None, content.element), content.varies)
        return vm.sequence(first.kind, [child(index, member) for index, member in enumerate(content)])
    if type(first) is Dict:
        known = {step: (key, child(step, member)) for step, (key, member) in first.entries.known.items()}
        return first.like(vm, Entries(known, first.entries.rest and UNKNOWN))
    if type(first) is not Instance or (registration := registration_of(first.cls)) is None:
        return UNKNOWN
    copy = first.copy(vm)
    for name, member in first.cells.items():
        is_static = is_static_field(first.cls, registration, name, member)
        copy.cells[name] = UNKNOWN if is_static is None else member if is_static else child(name, member)
    return copy


def _part(tree: Value, like: Value, step: object) -> Value:
    if isinstance(tree, Array):
        return tree.part(TREE) if tree.form < LEAF else UNKNOWN
    if type(tree) is Seq and type(like) is Seq:
        content = tree.content
        if isinstance(content, Many):
            return content.element if step is None else UNKNOWN
        return content[step] if isinstance(step, int) and len(content) == len(like.members()) else UNKNOWN
    if type(tree) is Dict and type(like) is Dict and step in tree.entries.known:
        return tree.entries.known[step][1]
    found: Value = tree.cells.get(step, UNKNOWN) if type(tree) is Instance else UNKNOWN
    return found
