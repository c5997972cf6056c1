"""`jnp.r_` and `jnp.c_`, which join what stands in their brackets."""

from __future__ import annotations

import ast

from jaxstatic_lint.engine import NUMBER_KINDS, UNKNOWN, Args, Seq, Slice, Value, kind_of
from jaxstatic_lint.libraries.jax.shapes.call import Call
from jaxstatic_lint.libraries.jax.shapes.creation import arange
from jaxstatic_lint.libraries.jax.shapes.joining import joined
from jaxstatic_lint.libraries.jax.shapes.rearranging import lifted
from jaxstatic_lint.tracing.avals import mismatches, sizes
from jaxstatic_lint.tracing.avals.aval import SOME_AXES, VECTOR, Aval
from jaxstatic_lint.tracing.context import Machine
from jaxstatic_lint.tracing.registry import OBJECTS
from jaxstatic_lint.tracing.trees.pytrees import leaves_of
from jaxstatic_lint.tracing.values.arrays import Array, derive
from jaxstatic_lint.tracing.values.handles import is_absent


class _Joiner(Value):
    __slots__ = ("name",)

    def __init__(self, name: str) -> None:
        self.name = name

    def item(self, vm: Machine, key: Value, node: ast.AST) -> Value:
        items = key.items if type(key) is Seq and key.kind == "tuple" else (key,)
        # A string in first place changes the axis, and what is not known may be one.
        if not items or not _is_data(items[0]):
            return UNKNOWN
        call = Call(vm, self.name, Args(node, []), False)
        try:
            aval = _result(call, [_operand(call, item) for item in items])
        except mismatches.Refusal as refusal:
            mismatches.report(vm, node, self.name, refusal)
            aval = SOME_AXES
        arrays = [leaf for leaf in leaves_of(vm, key, node) if isinstance(leaf, Array)]
        return derive(vm, arrays, node, self.name, aval=aval, is_direct=False)


def _is_data(value: Value) -> bool:
    return value.is_array or type(value) in (Seq, Slice) or kind_of(value) in NUMBER_KINDS


def _operand(call: Call, item: Value) -> Aval:
    if type(item) is not Slice:
        return call.aval(item)
    start, stop, step = (None if is_absent(bound) else bound for bound in item.bounds)
    # An imaginary step is a count.
    if stop is None or (step is not None and not sizes.number(step)):
        return VECTOR
    return arange(call, start or sizes.ZERO, stop, step)


def _result(call: Call, avals: list[Aval]) -> Aval:
    if any(aval.is_open for aval in avals):
        return SOME_AXES
    if call.short == "r_":
        return joined(call, [lifted(aval, 1) for aval in avals], 0)
    columns = [a.with_shape((*a.sizes, sizes.ONE, sizes.ONE)[: max(2, len(a.sizes))]) for a in avals]
    return joined(call, columns, -1)


OBJECTS.update({name: _Joiner(name) for name in ("jax.numpy.r_", "jax.numpy.c_")})
