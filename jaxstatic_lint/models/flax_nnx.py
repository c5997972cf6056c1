"""Flax NNX: modules whose arrays are traced and whose plain attributes are static."""

from __future__ import annotations

from functools import partial

from jaxstatic_lint.engine.arguments import Args
from jaxstatic_lint.engine.library import HANDLERS, models, under, words
from jaxstatic_lint.engine.machine import Machine
from jaxstatic_lint.engine.objects import Class, Instance
from jaxstatic_lint.engine.values import UNKNOWN, Value
from jaxstatic_lint.models.frameworks import Family, Layer, family
from jaxstatic_lint.models.pytrees import Registration, register

NNX = "flax.nnx"
_FLAGS = {"Dropout": ("deterministic",), "BatchNorm": ("use_running_average",)}


def _define(vm: Machine, cls: Class) -> None:
    register(vm, cls, Registration(only_arrays=True))


family(Family("nnx", _define), *under(NNX, "Module Pytree Object"))


def _layer(name: str, vm: Machine, args: Args) -> Value:
    return Layer(f"{NNX}.{name}", _FLAGS.get(name, ()))


for _name in words(
    "Linear LinearGeneral Conv ConvTranspose Embed LayerNorm RMSNorm GroupNorm BatchNorm Dropout"
):
    HANDLERS[f"{NNX}.{_name}"] = partial(_layer, _name)


class _Graph(Value):
    """The static half of a split module."""

    __slots__ = ("module",)

    def __init__(self, module: Instance) -> None:
        self.module = module


@models(f"{NNX}.split")
def split(vm: Machine, args: Args) -> Value:
    module = args.at(0, "node")
    if type(module) is not Instance or args.is_open:
        return UNKNOWN
    return vm.new_tuple(_Graph(module.copy(vm)), *[UNKNOWN] * max(1, len(args.positional) - 1))


@models(f"{NNX}.merge")
def merge(vm: Machine, args: Args) -> Value:
    graph = args.at(0, "graphdef")
    if not isinstance(graph, _Graph):
        return UNKNOWN
    module = graph.module.copy(vm)
    for name, value in module.cells.items():
        if value.is_array or type(value) is Instance:
            module.cells[name] = UNKNOWN
    return module
