"""Optimisers that run others: on a part of the parameters, on some steps, or with scheduled options."""

from __future__ import annotations

import ast
from collections.abc import Sequence
from functools import partial

from jaxstatic_lint.engine import (
    CONST_TRUE,
    HANDLERS,
    UNKNOWN,
    Args,
    CallableValue,
    Const,
    Dict,
    Entries,
    External,
    Function,
    Instance,
    Native,
    Union,
    Unknown,
    Value,
    constants,
    kind_of,
    models,
    under,
)
from jaxstatic_lint.libraries.optax.optimisers import (
    Optimiser,
    hidden,
    require_mask,
    started,
    state_class,
    stepped,
)
from jaxstatic_lint.libraries.optax.schedules import call_schedule, count_in
from jaxstatic_lint.libraries.optax.steps import OPTIMISERS
from jaxstatic_lint.tracing.avals.aval import SCALAR
from jaxstatic_lint.tracing.context import Machine
from jaxstatic_lint.tracing.contracts.updates import require_alike
from jaxstatic_lint.tracing.library_classes import reject, setting
from jaxstatic_lint.tracing.trees.pytree_classes import by_name, class_name, computed, held
from jaxstatic_lint.tracing.trees.pytrees import leaves_of
from jaxstatic_lint.tracing.values.arrays import TREE, Array
from jaxstatic_lint.tracing.values.operands import aval_of

_INJECT = "optax.inject_hyperparams"
_INJECTED = state_class("InjectStatefulHyperparamsState", "count hyperparams hyperparams_states inner_state")
_FACTORED = "min_dim_size_to_factor"
#: The optimisers that test a number in Python: their first parameters, that one, and its default.
_BRANCHING = {
    "optax.adafactor": (f"learning_rate {_FACTORED} decay_rate decay_offset", _FACTORED, 128),
    "optax.lbfgs": ("learning_rate memory_size scale_init_precond linesearch", "memory_size", 10),
    "optax.scale_by_lbfgs": ("memory_size scale_init_precond", "memory_size", 10),
    "optax.scale_by_sm3": ("b1 b2 eps", "b2", 1.0),
}


def _around(name: str, inner: Sequence[Value], before: Native | None = None) -> Optimiser:
    """The inner optimisers see only parts of the trees. `before` is shown the arguments of `init`."""

    def init(vm: Machine, args: Args) -> Value:
        if before is not None:
            before.call(vm, args)
        return computed(vm, (), args.node, name, form=TREE)

    def update(vm: Machine, args: Args) -> Value:
        state, node = args.at(1, "state"), args.node
        for optimiser in inner:
            stepped(vm, optimiser, UNKNOWN, hidden(vm, state, node), args)
        return vm.new_tuple(UNKNOWN, hidden(vm, state, node))

    return Optimiser(Native(init), Native(update))


def _wrapper(name: str, vm: Machine, args: Args) -> Value:
    def check(vm: Machine, given: Args) -> Value:
        require_mask(vm, name, args.at(1, "mask"), given.at(0, "params"), given.node)
        return UNKNOWN

    return _around(name, [args.at(0, "inner")], Native(check) if name == "optax.masked" else None)


for _name in under("optax", "masked apply_if_finite flatten with_extra_args_support"):
    HANDLERS[_name] = partial(_wrapper, _name)


class _MultiSteps(Value):
    """It has an optimiser's two functions, but is no pytree."""

    __slots__ = ("optimiser",)

    def __init__(self, optimiser: Optimiser) -> None:
        self.optimiser = optimiser

    def attribute(self, vm: Machine, name: str, node: ast.AST) -> Value:
        if name == "gradient_transformation":
            return Native(lambda vm, args: self.optimiser)
        return self.optimiser.attribute(vm, name, node)


@models("optax.MultiSteps")
def multi_steps(vm: Machine, args: Args) -> Value:
    around, period = _around("optax.MultiSteps", [args.at(0, "opt")]), args.at(1, "every_k_schedule")

    def update(vm: Machine, given: Args) -> Value:
        if isinstance(period, CallableValue):
            call_schedule(vm, period, count_in(vm, given.at(1, "state"), given.node), given.node)
        return around.update.call(vm, given)

    return _MultiSteps(Optimiser(around.init, Native(update)))


def _check_labels(groups: Dict, labels: Value, vm: Machine, args: Args) -> Value:
    params, node = args.at(0, "params"), args.node
    if isinstance(labels, CallableValue):
        labels = labels.call(vm, Args(node, [params]))
    elif type(labels) is Instance and labels.cls.find("__call__"):
        return UNKNOWN
    known = groups.entries.known
    for label in leaves_of(vm, labels, node) if groups.entries.rest is None else ():
        if type(label) is Const and label.value not in known:
            problem = f"the label {label.value!r} has no transformation in `optax.partition`"
            return reject(vm, node, "ValueError", problem, "add one for it, such as `optax.set_to_zero()`")
    require_alike(
        vm, node, "optax.partition", ("the labels", labels), ("the parameters", params), is_prefix=True
    )
    return UNKNOWN


@models("optax.multi_transform", "optax.partition")
def partition(vm: Machine, args: Args) -> Value:
    groups, labels = args.at(0, "transforms"), args.at(1, "param_labels")
    if type(groups) is not Dict:
        return _around("optax.partition", [])
    return _around("optax.partition", groups.entries.values(), Native(partial(_check_labels, groups, labels)))


class _Injected:
    """An optimiser that each step builds anew, with arrays for its numbers. Its callables are schedules."""

    def __init__(self, factory: Value, given: dict[str, Value], static: list[str]) -> None:
        self.factory, self.given = factory, given
        free = {name: value for name, value in given.items() if name not in static}
        self.numbers = [name for name, v in free.items() if kind_of(v) in ("int", "float") or v.is_one_array]
        self.schedules = [name for name, value in free.items() if _is_callable(value)]
        self.unknown = [name for name, value in free.items() if isinstance(value, Unknown | Union)]

    def _scheduled(self, vm: Machine, count: Value, node: ast.AST) -> dict[str, Value]:
        advice = "name it in `static_args`, if it is no schedule"
        return {name: call_schedule(vm, self.given[name], count, node, advice) for name in self.schedules}

    def _inner(self, vm: Machine, values: dict[str, Value], node: ast.AST) -> Value:
        return self.factory.call(
            vm, Args(node, [], self.given | dict.fromkeys(self.unknown, UNKNOWN) | values)
        )

    def _is_traceable(self, vm: Machine, values: dict[str, Value], tree: Value, node: ast.AST) -> bool:
        """Report a number that has become a tracer, if the optimiser tests it on its way through `tree`."""
        factory = self.factory.name if type(self.factory) is External else ""
        name = _BRANCHING[factory][1] if factory in _BRANCHING else ""
        value = values.get(name)
        if not isinstance(value, Array) or value.is_numpy or not (value.roots or vm.context.staging):
            return True
        if name != "memory_size":
            leaves = [leaf for leaf in leaves_of(vm, tree, node) if leaf.is_one_array]
            if name == _FACTORED:
                is_factored = setting(self.given.get("factored", CONST_TRUE))
                leaves = [leaf for leaf in leaves if is_factored and len(aval_of(vm, leaf).sizes) > 1]
            if not leaves:
                return True
        problem = f"`{factory}` branches on `{name}`, which `{_INJECT}` has made a traced array"
        reject(vm, node, "TracerBoolConversionError", problem, f'pass `static_args="{name}"` to `{_INJECT}`')
        return False

    def _state(self, vm: Machine, count: Value, values: dict[str, Value], inner: Value) -> Value:
        entries = Entries({name: (Const(name), value) for name, value in values.items()}, UNKNOWN)
        return _INJECTED.make(vm, count=count, hyperparams=vm.new_dict(entries), inner_state=inner)

    def init(self, vm: Machine, args: Args) -> Value:
        node = args.node
        count = computed(vm, (), node, _INJECT, SCALAR.with_dtype("int32", False))
        values = {
            name: computed(
                vm, (self.given[name],), node, _INJECT, aval_of(vm, self.given[name]).with_dtype("")
            )
            for name in self.numbers
        }
        values |= dict.fromkeys(self._scheduled(vm, count, node), UNKNOWN)
        # Only `update` looks at `b2`.
        if not self._is_traceable(vm, values | {"b2": UNKNOWN}, args.at(0, "params"), node):
            return UNKNOWN
        return self._state(
            vm, count, values, started(vm, self._inner(vm, values, node), args.at(0, "params"), node)
        )

    def update(self, vm: Machine, args: Args) -> Value:
        state, node = args.at(1, "state"), args.node
        count, stored = count_in(vm, state, node), held(state, "hyperparams")
        known = stored.entries.known if type(stored) is Dict else {}
        values = {name: known[name][1] if name in known else UNKNOWN for name in self.numbers}
        values |= self._scheduled(vm, count, node)
        if not self._is_traceable(vm, values, args.at(0, "updates"), node):
            return vm.new_tuple(UNKNOWN, UNKNOWN)
        is_known = class_name(state) == _INJECTED.name
        before = held(state, "inner_state") if is_known else hidden(vm, state, node)
        updates, inner = stepped(vm, self._inner(vm, values, node), args.at(0, "updates"), before, args)
        kept: dict[str, Value] = {
            name: value if isinstance(value, Array) else UNKNOWN for name, value in values.items()
        }
        return vm.new_tuple(
            updates, self._state(vm, count, kept, inner) if is_known else hidden(vm, state, node)
        )


def _is_callable(value: Value) -> bool:
    if type(value) is Instance:
        return value.cls.find("__call__") is not None and value.cls.find("init") is None
    return isinstance(value, CallableValue)


@models(_INJECT, "optax.schedules.inject_hyperparams")
def inject_hyperparams(vm: Machine, args: Args) -> Value:
    factory, named = args.at(0, "inner_factory"), args.get(1, "static_args")
    static = [] if named is None else constants(named)

    def build(vm: Machine, call: Args) -> Value:
        defaults: dict[str, Value] = {}
        if type(factory) is Function and (signature := factory.signature(vm)):
            names = " ".join(parameter.name for parameter in signature.positional)
            defaults = {p.name: p.default for p in signature.parameters if p.default is not None}
        elif type(factory) is External and factory.name.removeprefix("optax.") in OPTIMISERS:
            names = OPTIMISERS[factory.name.removeprefix("optax.")][0]
        elif type(factory) is External and factory.name in _BRANCHING:
            names, tested, default = _BRANCHING[factory.name]
            defaults = {tested: Const(default)}
        else:
            return vm.escape(call, _INJECT)
        if static is None or call.is_open or len(call.positional) > len(names.split()):
            return vm.escape(call, _INJECT)
        injected = _Injected(factory, defaults | by_name(call, names), static)
        return Optimiser(Native(injected.init), Native(injected.update))

    return Native(build)
