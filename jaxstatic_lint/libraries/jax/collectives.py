"""`psum` and its kin, which work along a named axis."""

from __future__ import annotations

from functools import partial

from jaxstatic_lint.engine import HANDLERS, SIZE, UNKNOWN, Args, Const, Value, constants, flag, kind_of, under
from jaxstatic_lint.libraries.jax.api_calls import call_surveyed
from jaxstatic_lint.tracing.avals import sizes
from jaxstatic_lint.tracing.avals.aval import SCALAR, Aval, Size
from jaxstatic_lint.tracing.context import Machine
from jaxstatic_lint.tracing.contracts import axis_names
from jaxstatic_lint.tracing.contracts.axes import with_axis
from jaxstatic_lint.tracing.events.breaches import Contract, UnboundAxis
from jaxstatic_lint.tracing.trees.structure import Path, Tree, flatten, map_ends
from jaxstatic_lint.tracing.values.arrays import Array

_REDUCTIONS = under("jax.lax", "psum pmean pmax pmin")
_PERMUTATIONS = under("jax.lax", "ppermute pshuffle")
_OTHERS = under("jax.lax", "all_gather all_gather_invariant psum_scatter all_to_all pbroadcast pswapaxes")
_QUESTIONS = under("jax.lax", "axis_index axis_size")
# Under `shard_map` JAX fails an assertion first, and outside any transform some have no rule at all.
_RAISES = "NameError AssertionError NotImplementedError"


def _size_along(vm: Machine, name: str, args: Args, names: list[object] | None, has_data: bool) -> Size:
    """The number of lanes that take part. Reports a name that is not bound."""
    if names is None:
        return SIZE
    contract = Contract(vm, name, args.node, UnboundAxis)
    for axis in names if has_data else ():
        axis_names.check_bound(contract, axis, _RAISES)
    if args.is_open or "axis_index_groups" in args.keywords:
        return SIZE
    return sizes.product(axis_names.size_of(vm, axis) or SIZE for axis in names)


def _names(given: Value) -> list[object] | None:
    """None unless all are known to be names: an integer is a positional axis."""
    names = constants(given)
    return names if names is not None and all(name is None or type(name) is str for name in names) else None


def _result_aval(vm: Machine, name: str, args: Args, size: Size, aval: Aval) -> Aval:
    if name in _REDUCTIONS or name in _PERMUTATIONS:
        is_kept = aval.kind in ("float", "complex") or (aval.kind == "int" and name != "jax.lax.pmean")
        return aval.with_dtype(aval.dtype if is_kept else "", None if aval.is_weak else aval.is_weak)
    axis = sizes.number(args.get(None, "axis") or Const(0))
    if "all_gather" not in name or axis is None or flag(args, "tiled", False) is None:
        return aval.without_shape()
    if not flag(args, "tiled", False):
        return with_axis(aval, axis, size)
    shape = enumerate(aval.shape or ())
    gathered = (sizes.times(own, size) if axis in (at, at - len(aval.sizes)) else own for at, own in shape)
    return aval.with_shape(None if aval.is_open else gathered)


def _collective(name: str, vm: Machine, args: Args) -> Value:
    source, names = args.at(0, "x"), _names(args.at(1, "axis_name"))
    before = flatten(vm, source, args.node)
    size = _size_along(vm, name, args, names, any(before.ends()))
    if name == "jax.lax.psum" and kind_of(source) == "int" and names is not None:
        return sizes.times(source, size) if type(source) is Const else UNKNOWN
    after = flatten(vm, call_surveyed(vm, name, args) or UNKNOWN, args.node)
    sources = {path: leaf for path, leaf in before.leaves() if isinstance(leaf, Array)}

    def change(path: Path, end: Tree) -> Value:
        result = end.value
        if result is UNKNOWN and path in sources and not sources[path].is_numpy:
            result = Array(vm.heap.clock)
        if not isinstance(result, Array):
            return result
        if name in _REDUCTIONS or name.endswith(("invariant", "pbroadcast")) or "to" in args.keywords:
            result = result.with_provenance(result.provenance._replace(varies=None))
        is_known = path in sources and names is not None
        return (
            result.with_aval(_result_aval(vm, name, args, size, sources[path].aval)) if is_known else result
        )

    return map_ends(vm, after, change, args.node)


def _question(name: str, vm: Machine, args: Args) -> Value:
    size = _size_along(vm, name, args, _names(args.at(0, "axis_name")), True)
    if name == "jax.lax.axis_size":
        return size
    index = call_surveyed(vm, name, args) or UNKNOWN
    return index.with_aval(SCALAR.with_dtype("int32", False)) if isinstance(index, Array) else index


HANDLERS.update({name: partial(_collective, name) for name in (*_REDUCTIONS, *_PERMUTATIONS, *_OTHERS)})
HANDLERS.update({name: partial(_question, name) for name in _QUESTIONS})
