"""Losses, with the shapes and dtypes that they take, and norms of trees."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

from jaxstatic_lint.engine import HANDLERS, UNKNOWN, Args, Value, models, under
from jaxstatic_lint.tracing.avals import dtypes, shapes, sizes
from jaxstatic_lint.tracing.avals.aval import ANY_AVAL, SCALAR, Aval
from jaxstatic_lint.tracing.avals.mismatches import DtypeRefusal, Refusal, report
from jaxstatic_lint.tracing.context import Machine
from jaxstatic_lint.tracing.trees.pytree_classes import computed
from jaxstatic_lint.tracing.trees.pytrees import leaves_of
from jaxstatic_lint.tracing.values.arrays import Array
from jaxstatic_lint.tracing.values.handles import is_absent
from jaxstatic_lint.tracing.values.operands import aval_of

#: From the predictions and the targets to the shape of the loss.
Rule = Callable[[Aval, Aval], Aval]


def _equal(predictions: Aval, targets: Aval) -> Aval:
    try:
        return shapes.same_shape(predictions, targets, "ValueError")
    except Refusal as refusal:
        refusal.advice = (
            "reshape the predictions or the targets; a last axis of size 1 goes with `.squeeze(-1)`"
        )
        raise


def _without_last(aval: Aval) -> Aval:
    return Aval(aval.sizes[:-1], aval.is_open or not aval.sizes)


def _over_classes(logits: Aval, labels: Aval) -> Aval:
    try:
        return _without_last(shapes.broadcast(logits, labels))
    except Refusal as refusal:
        if labels.kind == "int":
            refusal.advice = "for class numbers, use `optax.softmax_cross_entropy_with_integer_labels`"
        raise


def _with_class_numbers(logits: Aval, labels: Aval) -> Aval:
    one_hot = "for one-hot labels, use `optax.softmax_cross_entropy`"
    if labels.kind in ("float", "bool"):
        advice = f"convert class numbers with `.astype(int)`; {one_hot}"
        raise DtypeRefusal("TypeError", f"takes integer labels, not {labels}", (), advice)
    batch = _without_last(logits)
    problem = f"needs one label for each row of {logits}, but gets {labels}"
    if shapes.ranks_differ(batch, labels):
        raise Refusal("ValueError", problem, (), f"drop the labels' last axis if its size is 1; {one_hot}")
    try:
        return shapes.broadcast(batch, labels)
    except Refusal as refusal:
        raise Refusal(refusal.raises, problem, refusal.sizes) from None


_REGRESSION, _CLASSES = ("predictions", "targets"), ("logits", "labels")
_LOSSES: dict[str, tuple[tuple[str, str], Rule]] = {
    **dict.fromkeys(("l2_loss", "squared_error"), (_REGRESSION, _equal)),
    **dict.fromkeys(("huber_loss", "log_cosh"), (_REGRESSION, shapes.broadcast)),
    **dict.fromkeys(("cosine_similarity", "cosine_distance"), (_REGRESSION, _over_classes)),
    **dict.fromkeys(("sigmoid_binary_cross_entropy", "sigmoid_focal_loss"), (_CLASSES, shapes.broadcast)),
    **dict.fromkeys(("softmax_cross_entropy", "safe_softmax_cross_entropy"), (_CLASSES, _over_classes)),
    "softmax_cross_entropy_with_integer_labels": (_CLASSES, _with_class_numbers),
    "kl_divergence": (("log_predictions", "targets"), _over_classes),
}


def _loss(short_name: str, vm: Machine, args: Args) -> Value:
    name, (parameters, rule) = f"optax.{short_name}", _LOSSES[short_name]
    first, second = args.at(0, parameters[0]), args.get(1, parameters[1])
    predictions = aval_of(vm, first)
    targets = predictions if is_absent(second) else aval_of(vm, second)
    axis = args.get(2, "axis") if rule in (_over_classes, _with_class_numbers) else None
    is_plain = (axis is None or sizes.number(axis) == -1) and args.get(None, "where") is None
    try:
        if predictions.kind in ("int", "bool"):
            advice = "check the order of the arguments: the predictions come first"
            raise DtypeRefusal(
                "TypeError", f"takes floats as its `{parameters[0]}`, not {predictions}", (), advice
            )
        aval = rule(predictions, targets) if is_plain else ANY_AVAL
    except Refusal as refusal:
        report(vm, args.node, name, refusal)
        return UNKNOWN
    operands = (
        [predictions] if parameters == _CLASSES and rule is not _over_classes else [predictions, targets]
    )
    dtype = shapes.promoted(operands, dtypes.x64(vm))[0]
    # NumPy's arrays and plain numbers may stay what they are.
    is_jax = any(isinstance(value, Array) and not value.is_numpy for value in (first, second))
    return computed(vm, args.values(), args.node, name, aval.with_dtype(dtype)) if is_jax else UNKNOWN


for _name in _LOSSES:
    HANDLERS.update(dict.fromkeys(under("optax optax.losses", _name), partial(_loss, _name)))


@models("optax.global_norm", "optax.tree.norm", *under("optax.tree_utils", "tree_norm tree_l2_norm"))
def norm(vm: Machine, args: Args) -> Value:
    leaves = leaves_of(vm, args.at(0, "updates"), args.node)
    is_known = any(isinstance(leaf, Array) for leaf in leaves)
    return computed(vm, leaves, args.node, "optax.tree.norm", SCALAR) if is_known else UNKNOWN


@models(*under("optax optax.losses", "smooth_labels"))
def smooth_labels(vm: Machine, args: Args) -> Value:
    labels = args.at(0, "labels")
    is_jax = isinstance(labels, Array) and not labels.is_numpy
    aval = ANY_AVAL.with_shape_of(aval_of(vm, labels))
    return computed(vm, args.values(), args.node, "optax.smooth_labels", aval) if is_jax else UNKNOWN
