"""`finfo` and `iinfo`, whose attributes are scalars."""

from __future__ import annotations

import ast

from jaxstatic_lint.engine import PLAIN_NUMBERS, UNKNOWN, Args, Value, models
from jaxstatic_lint.tracing.avals import dtypes
from jaxstatic_lint.tracing.avals.aval import SCALAR
from jaxstatic_lint.tracing.context import Machine
from jaxstatic_lint.tracing.values.arrays import LEAF, numpy_array


class _Limits(Value):
    __slots__ = ("limit",)

    def __init__(self, limit: Value) -> None:
        self.limit = limit

    def attribute(self, vm: Machine, name: str, node: ast.AST) -> Value:
        return self.limit if name in ("min", "max", "eps", "tiny", "smallest_normal") else UNKNOWN


@models("jax.numpy.finfo")
def float_limits(vm: Machine, args: Args) -> Value:
    dtype = dtypes.named(args.at(0))
    aval = SCALAR.with_dtype(dtype if dtypes.kind(dtype) == "float" else "float", False)
    return _Limits(numpy_array(vm.heap.clock, aval, LEAF))


@models("jax.numpy.iinfo")
def integer_limits(vm: Machine, args: Args) -> Value:
    return _Limits(PLAIN_NUMBERS["int"])
