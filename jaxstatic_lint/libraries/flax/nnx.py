"""Flax NNX: modules whose arrays are traced and whose plain attributes are static."""

from __future__ import annotations

import ast
from functools import partial

from jaxstatic_lint.engine import (
    HANDLERS,
    UNKNOWN,
    Args,
    Class,
    Dict,
    Instance,
    Native,
    Seq,
    Value,
    kind_of,
    models,
    under,
    words,
)
from jaxstatic_lint.libraries.jax.batching import Vmap
from jaxstatic_lint.libraries.jax.differentiation import Grad
from jaxstatic_lint.libraries.jax.jit import Checkpoint, Jit, Pmap
from jaxstatic_lint.tracing import events
from jaxstatic_lint.tracing.context import Machine
from jaxstatic_lint.tracing.frameworks import Family, Layer, family
from jaxstatic_lint.tracing.handles import State
from jaxstatic_lint.tracing.library_events import ContractBroken, RandomnessMissing
from jaxstatic_lint.tracing.pytrees import Registration, register
from jaxstatic_lint.tracing.table import FUNCTIONS
from jaxstatic_lint.tracing.transformed import transform

NNX = "flax.nnx"
_FLAGS = {"Dropout": ("deterministic",), "BatchNorm": ("use_running_average",)}


def _define(vm: Machine, cls: Class) -> None:
    register(vm, cls, Registration(only_arrays=True))


_VARIABLES = under(NNX, "Variable Param BatchStat Cache Intermediate")


def _change_modes(vm: Machine, module: Value, depth: int = 0) -> Value:
    for name, value in list(module.cells.items()) if type(module) is Instance and depth < 4 else ():
        if type(value) is Instance:
            _change_modes(vm, value, depth + 1)
        elif type(module) is Instance and (kind_of(value) == "bool" or isinstance(value, Seq | Dict)):
            vm.heap.write(module, name, UNKNOWN)
    return UNKNOWN


def _inherit(vm: Machine, module: Instance, name: str, node: ast.AST) -> Value:
    return (
        Native(lambda vm, args: _change_modes(vm, module))
        if name in ("eval", "train", "set_attributes")
        else UNKNOWN
    )


def note_mutation(vm: Machine, born: int, node: ast.AST) -> None:
    """State may change only in the trace that made it. What is passed to a transform is copied."""
    trace = vm.context.staging
    is_copying = trace is not None and trace.name.startswith(("jax.jit", "jax.lax.", f"{NNX}.jit"))
    if trace is not None and is_copying and vm.heap.is_older(born, trace.born):
        vm.emit(events.Leaked(vm.site(node), ("TraceContextError",), trace, None))


def _on_write(vm: Machine, module: Instance, node: ast.AST) -> None:
    note_mutation(vm, module.born, node)


family(Family("nnx", _define, _inherit, _on_write), *under(NNX, "Module Pytree Object"), *_VARIABLES)


class _Variable(State):
    __slots__ = ()

    def set_attribute(self, vm: Machine, name: str, value: Value, node: ast.AST) -> None:
        if name == "value":
            note_mutation(vm, self.born, node)

    def set_item(self, vm: Machine, key: Value, value: Value, node: ast.AST) -> None:
        note_mutation(vm, self.born, node)


class _Rngs(State):
    """Each draw adds one to a count."""

    __slots__ = ()

    def call(self, vm: Machine, args: Args) -> Value:
        note_mutation(vm, self.born, args.node)
        return UNKNOWN

    def attribute(self, vm: Machine, name: str, node: ast.AST) -> Value:
        is_draw = name in ("default", "params", "dropout") or f"jax.random.{name}" in FUNCTIONS
        return Native(self.call) if is_draw else UNKNOWN


class _Optimiser(State):
    __slots__ = ()

    def attribute(self, vm: Machine, name: str, node: ast.AST) -> Value:
        def update(vm: Machine, args: Args) -> Value:
            note_mutation(vm, self.born, args.node)
            return UNKNOWN

        return Native(update) if name == "update" else UNKNOWN


def _state(kind: type[State], vm: Machine, args: Args) -> Value:
    # Options may back a variable with a Ref, which any trace can change.
    return UNKNOWN if kind is _Variable and args.keywords else kind(vm.heap.clock)


HANDLERS.update(dict.fromkeys(_VARIABLES, partial(_state, _Variable)))
HANDLERS[f"{NNX}.Rngs"] = partial(_state, _Rngs)


@models(f"{NNX}.Optimizer")
def optimiser(vm: Machine, args: Args) -> Value:
    if args.get(None, "wrt") is None:
        advice = "pass `wrt=nnx.Param`"
        vm.emit(ContractBroken(vm.site(args.node), ("TypeError",), "`nnx.Optimizer` needs `wrt`", advice))
    return _Optimiser(vm.heap.clock)


def _layer(name: str, vm: Machine, args: Args) -> Value:
    if name != "Dropout" and args.get(None, "rngs") is None:
        problem = f"`nnx.{name}` is built without `rngs`"
        vm.emit(RandomnessMissing(vm.site(args.node), ("TypeError",), problem, "pass `rngs=nnx.Rngs(0)`"))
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
        if value.is_array or isinstance(value, Instance | State | Seq | Dict):
            module.cells[name] = UNKNOWN
    return module


transform(f"{NNX}.jit")(Jit)
transform(f"{NNX}.pmap")(Pmap)
transform(f"{NNX}.remat")(Checkpoint)
transform(f"{NNX}.vmap")(Vmap)
transform(*under(NNX, "grad value_and_grad"))(Grad)
