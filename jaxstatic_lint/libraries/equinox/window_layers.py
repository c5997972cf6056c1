"""Convolutions and pools. Their inputs have the channels first."""

from __future__ import annotations

import math
from functools import partial

from jaxstatic_lint.engine import (
    CONST_FALSE,
    CONST_TRUE,
    SIZE,
    UNKNOWN,
    Args,
    Const,
    Instance,
    Seq,
    Value,
    constants,
)
from jaxstatic_lint.libraries.equinox.layer_base import Building, input_of, layer, output, require_rank
from jaxstatic_lint.tracing.avals import dtypes, layers, sizes
from jaxstatic_lint.tracing.avals.aval import ANY_AVAL, Aval
from jaxstatic_lint.tracing.avals.mismatches import DtypeRefusal, Refusal
from jaxstatic_lint.tracing.avals.sizes import ONE, ZERO, Size, number, spelt
from jaxstatic_lint.tracing.context import Machine
from jaxstatic_lint.tracing.trees.pytree_classes import held
from jaxstatic_lint.tracing.values.operands import aval_of

_WINDOW = "num_spatial_dims kernel_size stride padding"
_AXES = {1: "length", 2: "height, width", 3: "depth, height, width"}


def _for_each_axis(building: Building, name: str, count: int | None, default: Value) -> Value:
    """An option as the layer keeps it: a tuple with a member for each axis."""
    vm, value = building.vm, building.concrete(name, default)
    if type(value) is Const and isinstance(value.value, str):
        return Const(value.value.upper())
    members = value.items if type(value) is Seq else (value,) * (count or 0) if type(value) is Const else None
    if count is None or members is None:
        return UNKNOWN
    if len(members) != count:
        problem = f"needs {count} values in `{name}`, but gets {len(members)}"
        if "Pool" in building.kind.name and name != "padding":
            return UNKNOWN
        raise Refusal("ValueError", problem, (), "give one number, or one for each spatial axis")
    if name == "padding":
        members = tuple(vm.new_tuple(*m.members()) if type(m) is Seq else vm.new_tuple(m, m) for m in members)
    return vm.new_tuple(*members)


def _along(module: Instance, name: str, axis: int) -> Value:
    option = held(module, name)
    return option.items[axis] if type(option) is Seq and option.items and axis < len(option.items) else option


def _padding(module: Instance, axis: int) -> layers.Padding:
    match constants(_along(module, "padding", axis)):
        case [int(before), int(after)]:
            return before, after
        case ["SAME" | "SAME_LOWER" | "VALID" as word]:
            return str(word).removesuffix("_LOWER")
    return None


def _spatial(vm: Machine, module: Instance, x: Value, raises: str) -> tuple[Aval, tuple[Size, ...] | None]:
    aval, count = input_of(vm, module, x), number(held(module, "num_spatial_dims"))
    if count not in _AXES or count is None:
        return aval, None
    return aval, require_rank(aval, count + 1, f"`[channels, {_AXES[count]}]`", raises)


def _convolved(conv: Instance, axis: int, size: Size) -> Size:
    window, stride, dilation = (
        number(_along(conv, name, axis)) for name in ("kernel_size", "stride", "dilation")
    )
    padding = _padding(conv, axis)
    if "output_padding" not in conv.cells:
        return layers.windows(size, window, stride, padding, dilation)
    extra = number(_along(conv, "output_padding", axis))
    if window is None or stride is None or dilation is None or extra is None or padding is None:
        return SIZE
    if padding == "SAME":
        return sizes.times(size, stride) if extra == 0 else SIZE
    cut = 0 if isinstance(padding, str) else sum(padding)
    length = sizes.plus(sizes.times(size, stride), dilation * (window - 1) + 1 + extra - stride - cut)
    return length if (number(length) or 1) > 0 else SIZE


def _call_conv(vm: Machine, conv: Instance, args: Args) -> Value:
    x, weight = args.at(0, "x"), aval_of(vm, held(conv, "weight"))
    aval, shape = _spatial(vm, conv, x, "ValueError")
    if shape is None or weight.rank != len(shape) + 1:
        return output(vm, conv, args, ANY_AVAL, x)
    wanted = sizes.times(held(conv, "groups"), weight.sizes[1])
    if sizes.surely_differ(wanted, shape[0]):
        is_last = sizes.surely_equal(wanted, shape[-1])
        advice = "put the channels first, with `jnp.moveaxis(x, -1, 0)`" if is_last else ""
        problem = f"is built for `{spelt(wanted)}` channels on the first axis, but gets {aval}"
        raise Refusal("ValueError", problem, (wanted, shape[0]), advice)
    if dtypes.surely_differ(aval.dtype, weight.dtype):
        problem = f"has the weights {weight}, and takes no other dtype, but gets {aval}"
        raise DtypeRefusal("TypeError", problem, (), f"convert the input with `.astype(jnp.{weight.dtype})`")
    lengths = [_convolved(conv, axis, size) for axis, size in enumerate(shape[1:])]
    return output(vm, conv, args, weight.with_shape((weight.sizes[0], *lengths)), x)


def _window(building: Building, count: int | None) -> dict[str, Value]:
    defaults = {
        "kernel_size": UNKNOWN,
        "stride": ONE,
        "padding": ZERO,
        "dilation": ONE,
        "output_padding": ZERO,
    }
    fields = {
        name: _for_each_axis(building, name, count, default)
        for name, default in defaults.items()
        if name in building.names
    }
    return {**fields, "num_spatial_dims": UNKNOWN if count is None else Const(count)}


def _conv(count: int | None, building: Building) -> dict[str, Value]:
    building.require_key()
    count = count or number(building.concrete("num_spatial_dims"))
    count = count if count in _AXES else None
    fields = _window(building, count)
    inputs, outputs = building.size("in_channels"), building.size("out_channels")
    groups, kernel = building.size("groups", ONE), fields["kernel_size"]
    if "output_padding" not in fields:
        layers.require_divisible(inputs, groups, "groups", "ValueError")
    shape = None
    if count is not None:
        per_group = inputs if number(groups) == 1 else sizes.quotient(inputs, groups)
        shape = (outputs, per_group, *((type(kernel) is Seq and sizes.as_shape(kernel)) or (SIZE,) * count))
    bias = building.weight(shape and (outputs, *[ONE] * (count or 0)), building.get("use_bias", CONST_TRUE))
    channels = {"in_channels": inputs, "out_channels": outputs, "groups": groups}
    return {**fields, **channels, "weight": building.weight(shape), "bias": bias}


def _pooled(pool: Instance, axis: int, size: Size) -> Size:
    window, stride = (number(_along(pool, name, axis)) for name in ("kernel_size", "stride"))
    rounds_up = held(pool, "use_ceil")
    if type(rounds_up) is not Const or rounds_up.value:
        return SIZE
    return layers.windows(size, window, stride, _padding(pool, axis))


def _call_pool(vm: Machine, pool: Instance, args: Args) -> Value:
    x = args.at(0, "x")
    aval, shape = _spatial(vm, pool, x, "AssertionError")
    pooled = shape and (shape[0], *(_pooled(pool, axis, size) for axis, size in enumerate(shape[1:])))
    return output(vm, pool, args, _of_floats(aval).with_shape(pooled), x)


def _of_floats(aval: Aval) -> Aval:
    return aval.with_dtype(aval.dtype if aval.kind == "float" else "")


def _pool(count: int, operation: str, start: float, building: Building) -> dict[str, Value]:
    leaves = {"init": Const(start), "operation": building.vm.library.lookup(operation)}
    return {**_window(building, count), **leaves, "use_ceil": building.get("use_ceil", CONST_FALSE)}


def _call_adaptive(vm: Machine, pool: Instance, args: Args) -> Value:
    x, target = args.at(0, "x"), held(pool, "target_shape")
    aval, shape = _spatial(vm, pool, x, "ValueError")
    lengths = sizes.as_shape(target) if type(target) is Seq else None
    return output(vm, pool, args, _of_floats(aval).with_shape(shape and lengths and (shape[0], *lengths)), x)


def _adaptive(count: int, operation: str, building: Building) -> dict[str, Value]:
    target = _for_each_axis(building, "target_shape", count, UNKNOWN)
    function = building.vm.library.lookup(operation)
    return {"target_shape": target, "operation": function, "num_spatial_dims": Const(count)}


def _register() -> None:
    rest, static = (
        "dilation groups use_bias padding_mode dtype",
        f"{_WINDOW} dilation groups in_channels out_channels",
    )
    for count in (None, *_AXES):
        suffix, first = (f"{count}d", "") if count else ("", "num_spatial_dims")
        start = f"{first} in_channels out_channels kernel_size stride"
        paddings = "output_padding padding" if count else "padding output_padding"
        for name, parameters, fields in (
            ("Conv", f"{start} padding {rest}", static),
            ("ConvTranspose", f"{start} {paddings} {rest}", f"{static} output_padding"),
        ):
            kind = layer(name + suffix, parameters, "weight bias", fields, _call_conv, f"equinox.nn.{name}")
            kind(partial(_conv, count))
    for count in _AXES:
        for word, step, start_value, reduction in (
            ("Max", "max", -math.inf, "max"),
            ("Avg", "add", 0, "mean"),
        ):
            name, parameters = f"{word}Pool{count}d", "kernel_size stride padding use_ceil"
            kind = layer(name, parameters, "init operation", f"{_WINDOW} use_ceil", _call_pool)
            kind(partial(_pool, count, f"jax.lax.{step}", start_value))
            kind = layer(
                f"Adaptive{name}",
                "target_shape",
                "operation",
                "target_shape num_spatial_dims",
                _call_adaptive,
            )
            kind(partial(_adaptive, count, f"jax.numpy.{reduction}"))


_register()
