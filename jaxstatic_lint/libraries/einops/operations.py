"""`rearrange`, `reduce` and `repeat`."""

from __future__ import annotations

from jaxstatic_lint.engine import UNKNOWN, Args, Value, models, under
from jaxstatic_lint.tracing.arrays import Array, derive
from jaxstatic_lint.tracing.context import Machine


@models(*under("einops", "rearrange reduce repeat"))
def rearranged(vm: Machine, args: Args) -> Value:
    array = args.at(0, "tensor")
    if not isinstance(array, Array) or array.is_numpy:
        return UNKNOWN
    return derive(vm, (array,), args.node, "")
