"""The models, as the engine sees them."""

from __future__ import annotations

import ast
import math

from jaxstatic_lint.engine import builtin_functions, command_line, dispatch, records, standard_library  # noqa: F401
from jaxstatic_lint.engine.arguments import Args
from jaxstatic_lint.engine.heap import Heap, Mutable
from jaxstatic_lint.engine.library import HANDLERS, words
from jaxstatic_lint.engine.machine import Machine
from jaxstatic_lint.engine.objects import Class, External, Function, Instance, Scope
from jaxstatic_lint.engine.values import DOUBT, FALSE, NONE, SOME_FLOAT, UNKNOWN, Const, Truth, Value
from jaxstatic_lint.models import (  # noqa: F401  Importing a model registers it.
    array_methods,
    batching,
    boundary,
    control_flow,
    differentiation,
    equinox,
    escapes,
    events,
    flax_linen,
    flax_nnx,
    flax_training,
    frameworks,
    impurity,
    jit,
    kernel_body,
    keys,
    optax,
    pallas,
    staleness,
    tree_functions,
)
from jaxstatic_lint.models.annotations import declared
from jaxstatic_lint.models.api_calls import call_function
from jaxstatic_lint.models.arrays import Array, shape_of
from jaxstatic_lint.models.numpy_calls import call_numpy
from jaxstatic_lint.models.table import FUNCTIONS
from jaxstatic_lint.models.tracing import EAGER, Context, Notes
from jaxstatic_lint.models.transformed import Transformed, apply_transform

_MODELLED = words(
    "jax jaxlib numpy scipy flax equinox optax chex jaxtyping abc builtins collections contextlib copy "
    "dataclasses enum functools math operator sys time types typing"
)
_CONSTANTS: dict[str, Value] = {
    **{
        f"{module}.{name}": Const(getattr(math, name))
        for module in ("math", "numpy", "jax.numpy")
        for name in ("pi", "e", "inf")
    },
    **dict.fromkeys(("numpy.nan", "jax.numpy.nan", "math.nan"), SOME_FLOAT),
    **dict.fromkeys(("numpy.newaxis", "jax.numpy.newaxis"), NONE),
    "builtins.Ellipsis": Const(Ellipsis),
}
#: Libraries that re-export JAX's activation functions.
_ACTIVATION_MODULES = ("flax.linen", "flax.nnx")


class Models:
    def __init__(self, jit_wrappers: tuple[str, ...]) -> None:
        self._jit_wrappers = frozenset(jit_wrappers)
        self._externals: dict[str, Value] = dict(_CONSTANTS)

    def is_modelled(self, top_level_name: str) -> bool:
        return top_level_name in _MODELLED

    def lookup(self, name: str) -> Value:
        value = self._externals.get(name)
        if value is None:
            module, _, short = name.rpartition(".")
            is_activation = module in _ACTIVATION_MODULES and f"jax.nn.{short}" in FUNCTIONS
            value = self._externals[name] = (
                self.lookup(f"jax.nn.{short}") if is_activation else External(name)
            )
        return value

    def exports(self, module: str, name: str) -> bool:
        full = f"{module}.{name}"
        return full in HANDLERS or full in FUNCTIONS or full in _CONSTANTS

    def call(self, vm: Machine, name: str, args: Args) -> Value:
        if handler := HANDLERS.get(name):
            return handler(vm, args)
        if name in FUNCTIONS:
            if name in keys.DRAWS:
                keys.note_draw(vm, name, args)
            result = call_function(vm, name, args)
            if name == "jax.random.split":
                keys.note_split(args, result)
            return result
        if name in self._jit_wrappers:
            return apply_transform(jit.Wrapper, name, vm, args)
        if name in impurity.DRAWS:
            impurity.note_draw(vm, name, args)
        elif name in impurity.CLOCKS:
            impurity.note_clock(vm, name, args)
        if name.startswith(("numpy.", "scipy.")):
            return call_numpy(vm, name, args)
        return self.unknown_method(vm, name, args)

    def is_none(self, name: str) -> Truth:
        return FALSE if name in HANDLERS or name in FUNCTIONS or name in _MODELLED else DOUBT

    def unknown_attribute(self, vm: Machine, name: str) -> Value:
        return shape_of(vm, UNKNOWN) if name == "shape" else UNKNOWN

    def unknown_method(self, vm: Machine, name: str, args: Args) -> Value:
        if "raises" in name.lower():
            # `assertRaises(TypeError, function, ...)` expects the function to fail.
            vm.notes.called.update(value for value in args.positional if isinstance(value, Transformed))
        if name.endswith("enter_context"):
            return args.at(0).enter(vm)
        return vm.escape(args)

    def initial_context(self) -> Context:
        return EAGER

    def new_notes(self, heap: Heap) -> Notes:
        path = Mutable()
        path.born, path.cells = heap.clock, {}
        return Notes(path)

    def declared(self, vm: Machine, annotation: ast.expr | None, scope: Scope) -> Value:
        return declared(vm, annotation, scope)

    def refined(self, vm: Machine, value: Value, annotation: ast.expr, scope: Scope) -> Value:
        return boundary.refined(vm, value, annotation, scope) if isinstance(value, Array) else value

    def class_defined(self, vm: Machine, cls: Class, keywords: dict[str, Value]) -> None:
        found = {frameworks.FAMILIES.get(base) for base in cls.external}
        if len(found) == 1 and (family := found.pop()):
            cls.set_trait(vm, "family", family.name)
            family.define(vm, cls)
            if keywords and cls.record is not None:
                # Options such as `eq=False` change how it is hashed.
                records.make_record(vm, cls, "inherited", cls.record.has_init)

    def inherited(self, vm: Machine, receiver: Instance | Class, name: str, node: ast.AST) -> Value:
        family = frameworks.BY_NAME.get(receiver.cls.family) if isinstance(receiver, Instance) else None
        return (
            family.inherit(vm, receiver, name, node) if family and isinstance(receiver, Instance) else UNKNOWN
        )

    def state_read(self, vm: Machine, owner: Mutable, name: str, node: ast.AST) -> None:
        staleness.note_read(vm, owner, name, node)

    def state_written(self, vm: Machine, owner: Mutable, name: str, value: Value, node: ast.AST) -> None:
        staleness.note_write(vm, owner, name, value, node)
        if type(owner) is Instance and owner.cls.family == "nnx":
            flax_nnx.note_mutation(vm, owner.born, node)

    def recursed(self, vm: Machine, function: Function, args: Args) -> None:
        if vm.context.traces:
            traces = vm.context.traces
            branching = (trace for trace in reversed(traces) if trace.short_name in ("cond", "switch"))
            trace = next(branching, traces[-1])
            vm.emit(events.EndlessRecursion(vm.site(args.node), ("RecursionError",), function, trace))

    def recalled(self, vm: Machine, result: Value, before: Args, now: Args) -> Value | None:
        if not isinstance(result, Array) or result.tangents or result.leak:
            return None
        moved = result.copy()
        moved.token, moved.born = None, vm.heap.clock
        if not result.roots:
            return moved
        pairs = [
            pair for pair in zip(before.values(), now.values(), strict=True) if isinstance(pair[0], Array)
        ]
        if any(old is result for old, _ in pairs):
            return next(new for old, new in pairs if old is result)
        sources = [
            new
            for old, new in pairs
            if isinstance(old, Array) and isinstance(new, Array) and set(old.roots) & set(result.roots)
        ]
        traces = [trace for trace in (vm.context.staging, *(source.trace for source in sources)) if trace]
        if not sources or not traces:
            return None
        moved.roots = tuple(dict.fromkeys(root for source in sources for root in source.roots))[:4]
        moved.trace = max(traces, key=lambda trace: trace.born)
        return moved
