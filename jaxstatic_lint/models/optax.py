"""Optax calls a learning-rate schedule with its step count, which is traced wherever the update is."""

from __future__ import annotations

import ast

from jaxstatic_lint.engine.arguments import Args
from jaxstatic_lint.engine.containers import Seq
from jaxstatic_lint.engine.library import HANDLERS, models, under
from jaxstatic_lint.engine.machine import Machine
from jaxstatic_lint.engine.objects import CallableValue, Native
from jaxstatic_lint.engine.values import UNKNOWN, Value
from jaxstatic_lint.models.arrays import Array, derive

_OPTIMISERS = (
    "adabelief adadelta adafactor adagrad adam adamw adamax adamaxw adan amsgrad lamb lars lion nadam nadamw "
    "noisy_sgd novograd radam rmsprop sgd sign_sgd yogi scale_by_learning_rate"
)


class Optimiser(Value):
    __slots__ = ("schedules",)

    def __init__(self, schedules: tuple[Value, ...]) -> None:
        self.schedules = schedules

    def attribute(self, vm: Machine, name: str, node: ast.AST) -> Value:
        return Native(self.update) if name == "update" else UNKNOWN

    def update(self, vm: Machine, args: Args) -> Value:
        state = args.at(1, "state")
        # A state that the trace only closes over still has a concrete count.
        if isinstance(state, Array) and state.roots:
            count = derive(vm, (state,), args.node, "")
            if isinstance(count, Array):
                count.dtype, count.is_direct = "int", False
                for schedule in self.schedules:
                    schedule.call(vm, Args(args.node, [count.with_shape(())]))
        return vm.new_tuple(UNKNOWN, UNKNOWN)


def _with_schedule(vm: Machine, args: Args) -> Value:
    rate = args.get(0, "learning_rate") or args.at(None, "step_size_fn")
    return Optimiser((rate,) if isinstance(rate, CallableValue) else ())


HANDLERS.update(dict.fromkeys(under("optax", _OPTIMISERS + " scale_by_schedule"), _with_schedule))


@models("optax.chain")
def chain(vm: Machine, args: Args) -> Value:
    parts = [part for part in args.positional if isinstance(part, Optimiser)]
    return Optimiser(tuple(schedule for part in parts for schedule in part.schedules))


@models("optax.join_schedules", "optax.schedules.join_schedules")
def join_schedules(vm: Machine, args: Args) -> Value:
    given = args.at(0, "schedules")

    def joined(vm: Machine, step: Args) -> Value:
        for schedule in given.members() if type(given) is Seq else ():
            schedule.call(vm, step)
        return UNKNOWN

    return Native(joined)
