"""`jax.nn.initializers`: functions of a key and a shape."""

from __future__ import annotations

from jaxstatic_lint.engine import HANDLERS, UNKNOWN, Args, External, Native, Value, under
from jaxstatic_lint.libraries.jax.api_calls import require_concrete
from jaxstatic_lint.tracing.avals import dtypes, sizes
from jaxstatic_lint.tracing.avals.aval import ANY_AVAL
from jaxstatic_lint.tracing.context import Machine
from jaxstatic_lint.tracing.values.arrays import Array, derive
from jaxstatic_lint.tracing.values.handles import is_absent

HOME = "jax.nn.initializers"
FACTORIES = (
    "constant delta_orthogonal glorot_normal glorot_uniform he_normal he_uniform kaiming_normal "
    "kaiming_uniform lecun_normal lecun_uniform normal orthogonal truncated_normal uniform variance_scaling "
    "xavier_normal xavier_uniform"
)
_READY = frozenset(under(HOME, "zeros ones"))


class _Initializer(Native):
    __slots__ = ()


def is_initializer(value: Value) -> bool:
    """Whether it surely gives a plain array of the shape that it is asked for."""
    return isinstance(value, _Initializer) or (type(value) is External and value.name in _READY)


def _initial_array(vm: Machine, args: Args, default: Value | None) -> Value:
    shape, written = args.at(1, "shape"), args.node_of("shape" if "shape" in args.keywords else 1)
    require_concrete(vm, shape, written, HOME, "shape", {"raises": ["TypeError"]})
    asked, is_x64 = args.get(2, "dtype") or default, dtypes.x64(vm)
    dtype = (
        dtypes.default("float", is_x64) if is_absent(asked) else dtypes.canonical(dtypes.named(asked), is_x64)
    )
    aval = ANY_AVAL.with_shape(sizes.as_shape(shape, written)).with_dtype(dtype)
    key = args.at(0, "key")
    return derive(
        vm, [key] if isinstance(key, Array) and vm.context.staging else [], args.node, HOME, False, aval=aval
    )


def make_initializer(vm: Machine, options: Args) -> Value:
    may_be_by_position = any(dtypes.named(value) or value is UNKNOWN for value in options.positional[1:])
    default = UNKNOWN if may_be_by_position else options.get(None, "dtype")
    return _Initializer(lambda vm, args: _initial_array(vm, args, default))


HANDLERS.update(dict.fromkeys(under(HOME, FACTORIES), make_initializer))
HANDLERS.update(dict.fromkeys(_READY, lambda vm, args: _initial_array(vm, args, None)))
