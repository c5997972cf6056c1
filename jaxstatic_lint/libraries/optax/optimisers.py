"""Optax: an optimiser is a pair of functions, and calls a schedule with its step count."""

from __future__ import annotations

import ast
from functools import partial

from jaxstatic_lint.engine import (
    HANDLERS,
    NONE,
    UNKNOWN,
    Args,
    CallableValue,
    Const,
    Native,
    Seq,
    Value,
    get_item,
    models,
    under,
)
from jaxstatic_lint.tracing.arrays import Array, derive
from jaxstatic_lint.tracing.aval import SCALAR
from jaxstatic_lint.tracing.context import Machine
from jaxstatic_lint.tracing.handles import LibraryTree
from jaxstatic_lint.tracing.pytrees import leaves_of, map_leaves

_SCHEDULED = (
    "adabelief adadelta adafactor adagrad adam adamw adamax adamaxw adan amsgrad lamb lars lion nadam nadamw "
    "noisy_sgd novograd radam rmsprop sgd sign_sgd yogi scale_by_learning_rate scale_by_schedule"
)
_LOSSES = (
    "l2_loss squared_error huber_loss log_cosh cosine_distance sigmoid_binary_cross_entropy "
    "softmax_cross_entropy softmax_cross_entropy_with_integer_labels"
)
_PLAIN = "clip clip_by_global_norm scale scale_by_adam scale_by_rms add_decayed_weights ema identity trace"


class Optimiser(LibraryTree):
    __slots__ = ("init", "update")

    def __init__(self, init: Value, update: Value) -> None:
        super().__init__("optax.GradientTransformation")
        self.holds_function = True
        self.init = init
        self.update = update

    def attribute(self, vm: Machine, name: str, node: ast.AST) -> Value:
        return {"init": self.init, "update": self.update}.get(name, UNKNOWN)

    def elements(self, vm: Machine, node: ast.AST, count: int | None) -> tuple[Value, ...]:
        return self.init, self.update


@models(*under("optax", "GradientTransformation GradientTransformationExtraArgs"))
def transformation(vm: Machine, args: Args) -> Value:
    init, update = args.at(0, "init"), args.at(1, "update")
    # A pair of callable pytrees can be traced.
    return (
        Optimiser(init, update) if isinstance(update, CallableValue) and update.is_plain_function else UNKNOWN
    )


def _update(schedule: Value, vm: Machine, args: Args) -> Value:
    state = args.at(1, "state")
    # A state that the trace only closes over still has a concrete count.
    if isinstance(state, Array) and state.roots and isinstance(schedule, CallableValue):
        count = derive(vm, (state,), args.node, "", aval=SCALAR.with_dtype("int"), is_direct=False)
        schedule.call(vm, Args(args.node, [count]))
    return vm.new_tuple(UNKNOWN, UNKNOWN)


def _with_schedule(vm: Machine, args: Args) -> Value:
    rate = args.get(0, "learning_rate") or args.at(None, "step_size_fn")
    return Optimiser(UNKNOWN, Native(partial(_update, rate)))


HANDLERS.update(dict.fromkeys(under("optax", _SCHEDULED), _with_schedule))
HANDLERS.update(dict.fromkeys(under("optax", _PLAIN), lambda vm, args: Optimiser(UNKNOWN, UNKNOWN)))


@models("optax.chain")
def chain(vm: Machine, args: Args) -> Value:
    parts = args.positional

    def init(vm: Machine, given: Args) -> Value:
        return vm.sequence(
            "tuple", [part.attribute(vm, "init", given.node).call(vm, given) for part in parts]
        )

    def update(vm: Machine, given: Args) -> Value:
        node, updates, states = given.node, given.at(0, "updates"), []
        for index, part in enumerate(parts):
            state = get_item(vm, given.at(1, "state"), Const(index), node)
            inner = Args(node, [updates, state, given.get(2, "params") or NONE])
            result = part.attribute(vm, "update", node).call(vm, inner)
            updates = get_item(vm, result, Const(0), node)
            states.append(get_item(vm, result, Const(1), node))
        return vm.new_tuple(updates, vm.sequence("tuple", states))

    return Optimiser(UNKNOWN, UNKNOWN) if args.is_open else Optimiser(Native(init), Native(update))


@models(*under("optax optax.losses", _LOSSES), "optax.global_norm", "optax.tree.norm")
def loss(vm: Machine, args: Args) -> Value:
    leaves = leaves_of(vm, vm.new_tuple(*args.values()), args.node)
    traced = [leaf for leaf in leaves if isinstance(leaf, Array) and leaf.trace is not None]
    return derive(vm, traced, args.node, "", is_direct=False) if traced else UNKNOWN


@models("optax.apply_updates")
def apply_updates(vm: Machine, args: Args) -> Value:
    def change(leaf: Value, depth: int) -> Value:
        is_traced = isinstance(leaf, Array) and bool(leaf.roots) and not leaf.tangents
        return leaf.part(leaf.form) if isinstance(leaf, Array) and is_traced else UNKNOWN

    return map_leaves(vm, args.at(0, "params"), change, args.node)


@models("optax.join_schedules", "optax.schedules.join_schedules")
def join_schedules(vm: Machine, args: Args) -> Value:
    given = args.at(0, "schedules")

    def joined(vm: Machine, step: Args) -> Value:
        for schedule in given.members() if type(given) is Seq else ():
            schedule.call(vm, step)
        return UNKNOWN

    return Native(joined)
