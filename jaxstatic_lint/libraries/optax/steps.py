"""Optax's own optimisers: each is a chain of steps, and each step has a state of its own."""

from __future__ import annotations

import ast
from collections.abc import Callable
from functools import partial

from jaxstatic_lint.engine import (
    HANDLERS,
    NONE,
    UNKNOWN,
    Args,
    CallableValue,
    Const,
    Dict,
    Instance,
    Native,
    Seq,
    Value,
    kind_of,
    words,
)
from jaxstatic_lint.libraries.optax.optimisers import (
    Optimiser,
    chained,
    hidden,
    like_each,
    require_arrays,
    require_mask,
    state_class,
)
from jaxstatic_lint.libraries.optax.schedules import call_schedule, count_in
from jaxstatic_lint.tracing.avals.aval import SCALAR
from jaxstatic_lint.tracing.boundary import Boundary
from jaxstatic_lint.tracing.context import Machine
from jaxstatic_lint.tracing.contracts.updates import require_alike
from jaxstatic_lint.tracing.library_classes import reject
from jaxstatic_lint.tracing.provenance import CONCRETE
from jaxstatic_lint.tracing.trees.pytree_classes import by_name, class_name, computed, held, takes
from jaxstatic_lint.tracing.trees.pytrees import map_leaves
from jaxstatic_lint.tracing.values.arrays import TREE, Array
from jaxstatic_lint.tracing.values.handles import is_absent

Options = dict[str, Value]
_COUNT = SCALAR.with_dtype("int32", False)


class Step:
    """`state` names its class and fields: a count, and trees like the parameters. None if it is not modelled.

    `needs` are the arguments that `update` cannot do without. A `schedule` is called with the count.
    """

    def __init__(self, owner: str, state: str | None, needs: str = "", schedule: Value = NONE) -> None:
        self.owner, self.needs, self.schedule = owner, needs.split(), schedule
        self.mask: Value = NONE
        name, _, fields = (state or "").partition(" ")
        self.kind = state_class(name, fields) if state else None
        self.trees = [field for field in fields.split() if field != "count"]

    def optimiser(self) -> Optimiser:
        return Optimiser(Native(self.init), Native(self.update))

    def init(self, vm: Machine, args: Args) -> Value:
        params, node = args.at(0, "params"), args.node
        require_mask(vm, self.owner, self.mask, params, node)
        if self.kind is None:
            return computed(vm, (), node, self.owner, form=TREE)
        is_usable = not self.trees or require_arrays(vm, params, node, f"`{self.owner}`")
        like = _detached(vm, params, node) if self.trees and is_usable else UNKNOWN
        count = computed(vm, (), node, self.owner, _COUNT)
        return self.kind.make(
            vm, count=count, **{name: like_each(vm, like, node, self.owner) for name in self.trees}
        )

    def update(self, vm: Machine, args: Args) -> Value:
        updates, state, node = args.at(0, "updates"), args.at(1, "state"), args.node
        failed = vm.new_tuple(UNKNOWN, UNKNOWN)
        if not self._has_arguments(vm, args) or not self._is_own(vm, state, node):
            return failed
        if not is_absent(self.schedule):
            call_schedule(vm, self.schedule, count_in(vm, state, node), node)
        is_known = self.kind is not None and class_name(state) == self.kind.name
        if not is_known or type(state) is not Instance:
            return vm.new_tuple(
                updates if self.kind else like_each(vm, updates, node, self.owner), hidden(vm, state, node)
            )
        new = state.copy(vm)
        if "count" in new.cells:
            new.cells["count"] = computed(vm, (held(state, "count"),), node, self.owner, _COUNT)
        if self.trees:
            moments = held(state, self.trees[0])
            sides = ("the gradients", updates), ("the parameters that `init` was given", moments)
            if not require_alike(vm, node, self.owner, *sides):
                return failed
            updates = like_each(vm, updates, node, self.owner, moments)
            new.cells.update({name: like_each(vm, updates, node, self.owner) for name in self.trees})
        return vm.new_tuple(updates, new)

    def _has_arguments(self, vm: Machine, args: Args) -> bool:
        for name in self.needs:
            if is_absent(args.get(2 if name == "params" else None, name)):
                is_params = name == "params"
                advice = "call `update(grads, state, params)`" if is_params else f"pass `{name}=` to `update`"
                problem = f"`update` of `{self.owner}` is called without `{name}`, which it needs"
                reject(vm, args.node, "ValueError TypeError", problem, advice)
                return False
        return True

    def _is_own(self, vm: Machine, state: Value, node: ast.AST) -> bool:
        fields = self.kind.fields if self.kind else []
        is_foreign = type(state) in (Seq, Dict, Const) or (
            type(state) is Instance and class_name(state) and not set(fields) <= set(state.cells)
        )
        if self.trees and is_foreign:
            problem = f"`update` of `{self.owner}` is given a state that its `init` did not make"
            advice = "call `update(grads, state, params)`, with a state from this very optimiser"
            reject(vm, node, "AttributeError TypeError ValueError", problem, advice)
            return False
        return True


def _detached(vm: Machine, tree: Value, node: ast.AST) -> Value:
    """Zeros do not depend on the values that they are shaped like."""
    return map_leaves(
        vm,
        tree,
        lambda leaf, depth: leaf.with_provenance(CONCRETE) if isinstance(leaf, Array) else leaf,
        node,
    )


_EMPTY, _ADAM = "EmptyState", "ScaleByAdamState count mu nu"
#: The steps that take no schedule and no mask, with their states.
_STATES = {
    **dict.fromkeys(words("clip clip_by_global_norm clip_by_block_rms identity scale"), _EMPTY),
    **dict.fromkeys(words("scale_by_sign set_to_zero"), _EMPTY),
    **dict.fromkeys(words("scale_by_adam scale_by_adamax scale_by_radam scale_by_yogi"), _ADAM),
    "scale_by_adadelta": "ScaleByAdaDeltaState e_g e_x",
    "scale_by_amsgrad": "ScaleByAmsgradState count mu nu nu_max",
    "scale_by_belief": "ScaleByBeliefState count mu nu",
    "scale_by_lion": "ScaleByLionState count mu",
    "scale_by_rss": "ScaleByRssState sum_of_squares",
    "trace": "TraceState trace",
    "ema": "EmaState count ema",
}
_UNSTRUCTURED = "scale_by_rms scale_by_stddev scale_by_adan scale_by_sm3 add_noise zero_nans apply_every"
_WITH_PARAMS = "adaptive_grad_clip scale_by_trust_ratio scale_by_param_block_rms keep_params_nonnegative"


def _is_number(value: Value) -> bool:
    return (
        is_absent(value)
        or value.is_one_array
        or (kind_of(value) in ("int", "float") and not getattr(value, "doubtful", False))
    )


def _is_schedule(value: Value) -> bool:
    return isinstance(value, CallableValue) or (
        type(value) is Instance and value.cls.find("__call__") is not None
    )


def _rate(owner: str, options: Options) -> Step:
    rate = options.get("step_size_fn") or options["learning_rate"]
    if _is_number(rate):
        return Step(owner, _EMPTY)
    return (
        Step(owner, "ScaleByScheduleState count", schedule=rate) if _is_schedule(rate) else Step(owner, None)
    )


def _decay(owner: str, options: Options) -> Step:
    decay, mask = options.get("weight_decay", NONE), options.get("weight_decay_mask") or options["mask"]
    is_plain = _is_number(decay) and is_absent(mask)
    step = Step(owner, _EMPTY if is_plain else None, "params", decay if _is_schedule(decay) else NONE)
    step.mask = mask
    return step


def _momentum(owner: str, options: Options) -> Step:
    momentum = options.get("momentum", NONE)
    return Step(owner, _EMPTY if is_absent(momentum) else _STATES["trace"] if _is_number(momentum) else None)


_MAKERS: dict[str, Callable[[str, Options], Step]] = {"rate": _rate, "decay": _decay, "momentum": _momentum}


def _step(owner: str, options: Options, name: str) -> Step:
    if name in _MAKERS:
        return _MAKERS[name](owner, options)
    if name in _WITH_PARAMS.split():
        return Step(owner, None, "params")
    return Step(owner, _STATES.get(name))


_BETAS = "learning_rate b1 b2 eps"
#: Each optimiser's first parameters, and its steps.
OPTIMISERS = {
    **dict.fromkeys(("adam", "nadam"), (f"{_BETAS} eps_root mu_dtype", "scale_by_adam rate")),
    **dict.fromkeys(
        ("adamw", "nadamw"), (f"{_BETAS} eps_root mu_dtype weight_decay mask", "scale_by_adam decay rate")
    ),
    "adadelta": ("learning_rate rho eps weight_decay weight_decay_mask", "decay scale_by_adadelta rate"),
    "adagrad": ("learning_rate initial_accumulator_value eps", "scale_by_rss rate"),
    "adamax": (_BETAS, "scale_by_adamax rate"),
    "adamaxw": (f"{_BETAS} weight_decay mask", "scale_by_adamax decay rate"),
    "adan": ("learning_rate b1 b2 b3 eps eps_root weight_decay mask", "scale_by_adan decay rate"),
    "amsgrad": (f"{_BETAS} eps_root mu_dtype", "scale_by_amsgrad rate"),
    "lamb": (f"{_BETAS} eps_root weight_decay mask", "scale_by_adam decay scale_by_trust_ratio rate"),
    "lion": ("learning_rate b1 b2 mu_dtype weight_decay mask", "scale_by_lion decay rate"),
    "noisy_sgd": ("learning_rate eta gamma key", "add_noise rate"),
    "radam": (f"{_BETAS} eps_root threshold", "scale_by_radam rate"),
    "rmsprop": (
        "learning_rate decay eps initial_scale eps_in_sqrt centered momentum",
        "scale_by_rms rate momentum",
    ),
    "sgd": ("learning_rate momentum nesterov accumulator_dtype", "momentum rate"),
    "sign_sgd": ("learning_rate", "scale_by_sign rate"),
    "yogi": (_BETAS, "scale_by_yogi rate"),
}
#: Those whose steps depend on their options, with what their `update` needs.
_WHOLE = {
    **dict.fromkeys(("adabelief", "optimistic_gradient_descent", "signum", "sm3", "rprop"), ""),
    **dict.fromkeys(("adafactor", "fromage", "lars", "novograd"), "params"),
    "polyak_sgd": "value",
}


def _options(args: Args, parameters: str) -> Options:
    return by_name(
        args, parameters, **dict.fromkeys(("learning_rate", "weight_decay", "mask", "momentum"), NONE)
    )


def _alias(name: str, vm: Machine, args: Args) -> Value:
    parameters, steps = OPTIMISERS[name]
    options = _options(args, parameters)
    return chained([_step(f"optax.{name}", options, step).optimiser() for step in steps.split()])


def _whole(name: str, vm: Machine, args: Args) -> Value:
    rate = args.at(0, "learning_rate")
    return Step(f"optax.{name}", None, _WHOLE[name], rate if _is_schedule(rate) else NONE).optimiser()


def _single(name: str, step: str, parameters: str, vm: Machine, args: Args) -> Value:
    return _step(f"optax.{name}", _options(args, parameters), step).optimiser()


def _lbfgs(vm: Machine, args: Args) -> Value:
    """Its line search calls `value_fn` in a loop."""
    searches = args.get(3, "linesearch") is None
    step = Step("optax.lbfgs", None, "params value grad value_fn" if searches else "")

    def update(vm: Machine, given: Args) -> Value:
        function = given.keywords.get("value_fn")
        if searches and function is not None and takes(vm, function, 1):
            boundary = Boundary(vm, "optax.lbfgs", function, Args(given.node, []), stages=True)
            point = boundary.traced(0, given.at(2, "params"), reports=False)
            boundary.leave(boundary.run(Args(given.node, [point], double_star=UNKNOWN)))
        return step.update(vm, given)

    return Optimiser(Native(step.init), Native(update))


HANDLERS.update({f"optax.{name}": partial(_alias, name) for name in OPTIMISERS})
HANDLERS.update({f"optax.{name}": partial(_whole, name) for name in _WHOLE})
for _name in (*_STATES, *_UNSTRUCTURED.split(), *_WITH_PARAMS.split()):
    HANDLERS[f"optax.{_name}"] = partial(_single, _name, _name, "")
for _name, _kind, _parameters in (
    ("scale_by_learning_rate", "rate", "learning_rate"),
    ("scale_by_schedule", "rate", "learning_rate"),
    ("add_decayed_weights", "decay", "weight_decay mask"),
):
    HANDLERS[f"optax.{_name}"] = partial(_single, _name, _kind, _parameters)
HANDLERS["optax.lbfgs"] = _lbfgs
HANDLERS["optax.contrib.reduce_on_plateau"] = lambda vm, args: Step(
    "optax.contrib.reduce_on_plateau", None, "value"
).optimiser()
HANDLERS["optax.EmptyState"] = lambda vm, args: state_class(_EMPTY, "").make(vm)
