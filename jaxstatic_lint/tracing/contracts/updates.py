"""Adding one pytree to another, as optimisers do."""

from __future__ import annotations

import ast

from jaxstatic_lint.engine import UNKNOWN, Instance, Value
from jaxstatic_lint.tracing.avals import dtypes, shapes
from jaxstatic_lint.tracing.avals.mismatches import Refusal, report
from jaxstatic_lint.tracing.context import Machine
from jaxstatic_lint.tracing.contracts.likeness import in_words
from jaxstatic_lint.tracing.events.breaches import Contract, TreeMismatch
from jaxstatic_lint.tracing.trees.pytree_classes import computed
from jaxstatic_lint.tracing.trees.structure import Tree, difference, flatten, path_text
from jaxstatic_lint.tracing.values.arrays import Array
from jaxstatic_lint.tracing.values.handles import is_absent
from jaxstatic_lint.tracing.values.operands import aval_of

#: Words for a tree, and the tree.
Named = tuple[str, Value]


def require_alike(
    vm: Machine, node: ast.AST, name: str, first: Named, second: Named, *, is_prefix: bool = False
) -> bool:
    """False if the trees surely differ. A None in the first stands for any part of the second."""
    if first[1] is UNKNOWN or second[1] is UNKNOWN:
        return True
    one = flatten(vm, first[1], node, lambda part: None if is_absent(part) else False)
    found = difference(one, flatten(vm, second[1], node), is_prefix=is_prefix)
    # A class of the user's own may know how to be added to an array.
    if found is None or _is_operand(found.first, found.second) or _is_operand(found.second, found.first):
        return True
    words, where = in_words(vm, found), f" at `{path_text(found.path)}`" if found.path else ""
    problem = f"needs trees of one structure, but{where} finds {words.first} in {first[0]}"
    Contract(vm, name, node, TreeMismatch).breach(
        "ValueError TypeError",
        f"{problem}, and {words.second} in {second[0]}",
        "build both from the same tree, and unpack any pair that a function returns",
    )
    return False


def _is_operand(leaf: Tree, other: Tree) -> bool:
    value = other.value
    return (
        leaf.kind == "leaf"
        and type(value) is Instance
        and bool(value.cls.find("__add__") or value.cls.find("__mul__"))
    )


def added(vm: Machine, old: Array, update: Value, node: ast.AST, name: str) -> Value:
    """One leaf after its update. One that is unknown is taken to have been made from that leaf."""
    aval, other = aval_of(vm, old), aval_of(vm, update)
    if not other.is_open:
        try:
            dtype, is_weak = shapes.promoted([aval, other], dtypes.x64(vm))
            aval = shapes.broadcast(aval, other).with_dtype(dtype, is_weak)
        except Refusal as refusal:
            report(vm, node, name, refusal)
            return UNKNOWN
    elif aval.is_weak:
        aval = aval.with_dtype(aval.dtype)
    return computed(vm, (old, update), node, name, aval, old.form)
