"""Flax's `TrainState`: a pytree whose step is traced, and whose `apply_fn` and optimiser are static."""

from __future__ import annotations

import ast

from jaxstatic_lint.engine import (
    CONST_TRUE,
    SOME_INT,
    UNKNOWN,
    Args,
    Class,
    Const,
    Descriptor,
    Field,
    FieldSpec,
    Instance,
    Native,
    Record,
    Value,
    get_attribute,
    get_item,
    models,
    operators,
    records,
)
from jaxstatic_lint.libraries.optax.optimisers import apply_updates
from jaxstatic_lint.tracing.annotations import LIBRARY_CLASSES
from jaxstatic_lint.tracing.context import Machine
from jaxstatic_lint.tracing.frameworks import Family, as_struct, family
from jaxstatic_lint.tracing.library_classes import reject

TRAIN_STATE = "flax.training.train_state.TrainState"


def _base_class(vm: Machine) -> Class:
    cls = Class(vm.heap.clock, "TrainState", None, vm.frame.scope)
    cls.external = frozenset({TRAIN_STATE})
    fields = {
        name: Field(name, FieldSpec(), None, None)
        for name in ("step", "apply_fn", "params", "tx", "opt_state")
    }
    fields["apply_fn"].spec.metadata = fields["tx"].spec.metadata = {"static": CONST_TRUE}
    cls.set_trait(vm, "record", Record(fields))
    cls.cells["create"] = Descriptor("classmethod", Native(_create))
    cls.cells["apply_gradients"] = Descriptor("property", Native(_updater))
    as_struct(vm, cls)
    return cls


def _define(vm: Machine, cls: Class) -> None:
    if all(base.node is not None for base in cls.mro):
        cls.mro = (*cls.mro, _base_class(vm))
    as_struct(vm, cls)


family(Family("train state", _define), TRAIN_STATE)


def _create(vm: Machine, args: Args) -> Value:
    node = args.node
    if len(args.positional) > 1:
        advice = "write `create(apply_fn=..., params=..., tx=...)`"
        return reject(vm, node, "TypeError", "`create` of a `TrainState` takes only keywords", advice)
    state = get_attribute(vm, args.at(None, "tx"), "init", node).call(
        vm, Args(node, [args.at(None, "params")])
    )
    given = {**args.keywords, "step": SOME_INT, "opt_state": state}
    return args.at(0).call(vm, Args(node, [], given, double_star=args.double_star))


@models(f"{TRAIN_STATE}.create")
def create(vm: Machine, args: Args) -> Value:
    return _create(vm, args.prepend([_base_class(vm)]))


def _updater(vm: Machine, receiver: Args) -> Value:
    state = receiver.at(0)

    def apply_gradients(vm: Machine, args: Args) -> Value:
        node = args.node
        if args.positional:
            problem = "`apply_gradients` takes only keywords"
            return reject(vm, node, "TypeError", problem, "write `apply_gradients(grads=grads)`")
        step, params, optimiser, old = (
            get_attribute(vm, state, name, node) for name in ("step", "params", "tx", "opt_state")
        )
        update = get_attribute(vm, optimiser, "update", node)
        result = update.call(vm, Args(node, [args.at(None, "grads"), old, params]))
        changes = args.drop(0, "grads")
        changes.keywords |= {
            "step": operators.binary(vm, ast.Add(), step, Const(1), node),
            "params": apply_updates(vm, Args(node, [params])),
            "opt_state": get_item(vm, result, Const(1), node),
        }
        return records.replaced(vm, state, changes)

    return Native(apply_gradients)


def _declared(vm: Machine) -> Instance:
    state = vm.instance(_base_class(vm), True)
    state.cells.update(step=SOME_INT, apply_fn=UNKNOWN, params=UNKNOWN, tx=UNKNOWN, opt_state=UNKNOWN)
    return state


LIBRARY_CLASSES[TRAIN_STATE] = _declared
