"""Equinox: modules are pytrees, and the filtered transforms trace only arrays."""

from __future__ import annotations

from functools import partial

from jaxstatic_lint.engine import (
    CONST_TRUE,
    HANDLERS,
    UNKNOWN,
    Args,
    Class,
    External,
    Function,
    Seq,
    Slot,
    Value,
    from_truth,
    models,
    records,
    under,
    words,
)
from jaxstatic_lint.libraries.jax.batching import Vmap
from jaxstatic_lint.libraries.jax.differentiation import Grad
from jaxstatic_lint.libraries.jax.jit import Jit
from jaxstatic_lint.tracing.boundary import Boundary
from jaxstatic_lint.tracing.context import Machine
from jaxstatic_lint.tracing.frameworks import Family, Layer, family
from jaxstatic_lint.tracing.pytrees import BY_FIELDS, marked_field, register
from jaxstatic_lint.tracing.transformed import transform


def _define(vm: Machine, cls: Class) -> None:
    inherits_init = any("__init__" in base.cells for base in cls.mro)
    records.make_record(vm, cls, "fields", has_init=not inherits_init)
    register(vm, cls, BY_FIELDS)


family(Family("equinox", _define), "equinox.Module")


@models("equinox.field")
def field(vm: Machine, args: Args) -> Value:
    return marked_field(vm, args, "static", args.get(None, "static"))


@models("equinox.static_field")
def static_field(vm: Machine, args: Args) -> Value:
    return marked_field(vm, args, "static", CONST_TRUE)


@models("equinox.is_array")
def is_array(vm: Machine, args: Args) -> Value:
    value = args.at(0)
    return from_truth(
        value.instance_of("numpy.ndarray" if getattr(value, "is_numpy", False) else "jax.Array")
    )


def _layer(name: str, holds_function: bool, vm: Machine, args: Args) -> Value:
    layer = Layer(f"equinox.nn.{name}")
    # An activation may be a module of its own.
    layer.holds_function = holds_function and not {"activation", "final_activation"} <= args.keywords.keys()
    return layer


for _name in words("Linear Conv Conv1d Conv2d Conv3d Embedding"):
    HANDLERS[f"equinox.nn.{_name}"] = partial(_layer, _name, False)
for _name in words("MLP MaxPool1d MaxPool2d MaxPool3d AvgPool1d AvgPool2d AvgPool3d"):
    HANDLERS[f"equinox.nn.{_name}"] = partial(_layer, _name, True)


@models("equinox.nn.Lambda")
def function_layer(vm: Machine, args: Args) -> Value:
    function = args.at(0, "fn")
    return _layer("Lambda", True, vm, args) if type(function) in (Function, External) else UNKNOWN


@models("equinox.nn.Sequential")
def sequential(vm: Machine, args: Args) -> Value:
    layers = args.at(0, "layers")
    members = layers.members() if type(layers) is Seq else (UNKNOWN,)
    if not all(isinstance(member, Layer) for member in members):
        return UNKNOWN
    return _layer("Sequential", any(getattr(member, "holds_function", False) for member in members), vm, args)


@transform("equinox.filter_jit")
class FilterJit(Jit):
    reads_signature = takes_names = False
    numbers_option = (None, "")

    def is_static(self, slot: Slot, args: Args) -> bool | None:
        value = args.at(slot) if isinstance(slot, int) else args.at(None, slot)
        return not value.is_array

    def argument(self, boundary: Boundary, slot: Slot, value: Value) -> Value:
        return boundary.arrays_traced(slot, value)


@transform("equinox.filter_checkpoint")
class FilterCheckpoint(FilterJit):
    compiles = False


@transform("equinox.filter_vmap")
class FilterVmap(Vmap):
    axes_option = (None, "in_axes")

    def traced(self, boundary: Boundary, slot: Slot, value: Value) -> Value:
        return boundary.arrays_traced(slot, value)


transform(*under("equinox", "filter_grad filter_value_and_grad"))(Grad)
