"""`jax.experimental.sparse`: the number of stored entries is a size, so JAX needs it while tracing."""

from __future__ import annotations

from functools import partial

from jaxstatic_lint.engine import HANDLERS, Args, Value, under
from jaxstatic_lint.libraries.jax.api_calls import require_concrete
from jaxstatic_lint.tracing import events
from jaxstatic_lint.tracing.context import Machine
from jaxstatic_lint.tracing.values.arrays import Array, derive

_HOME = "jax.experimental.sparse"
_RAISES = ("ConcretizationTypeError",)
#: These count with JAX whatever they are given. The others leave a NumPy array to NumPy.
_CONVERT_FIRST = under(_HOME, "BCOO.fromdense BCSR.fromdense bcoo_fromdense bcsr_fromdense")
_OTHERS = under(_HOME, "COO.fromdense CSR.fromdense CSC.fromdense coo_fromdense csr_fromdense")


def _from_dense(name: str, vm: Machine, args: Args) -> Value:
    matrix, count = args.at(0, "mat"), args.get(None, "nse")
    if count is not None:
        require_concrete(vm, count, args.node_of("nse"), name, "nse", {"raises": _RAISES, "none_ok": True})
    elif isinstance(matrix, Array) and vm.context.traces:
        written = args.node_of(0 if args.positional else "mat")
        is_staged = name in _CONVERT_FIRST or (matrix.is_one_array and not matrix.is_numpy)
        if is_staged and vm.context.staging and not matrix.roots:
            matrix = derive(vm, [matrix], written, name)
        if isinstance(matrix, Array) and matrix.roots and matrix.is_usable(vm, written):
            vm.emit(events.ValueNeeded(vm.site(written), _RAISES, matrix, "size", name, "nse"))
    return vm.escape(args, name)


HANDLERS.update({name: partial(_from_dense, name) for name in (*_CONVERT_FIRST, *_OTHERS)})
