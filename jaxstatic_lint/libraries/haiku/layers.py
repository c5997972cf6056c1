"""Haiku's layers: the parameters that each asks for, and the array that it gives."""

from __future__ import annotations

import ast
from collections.abc import Sequence
from functools import partial

from jaxstatic_lint.engine import (
    FALSE,
    NONE,
    SIZE,
    TRUE,
    UNKNOWN,
    Args,
    Const,
    Instance,
    Many,
    Seq,
    Value,
    constants,
    content_of,
    kind_of,
    models,
)
from jaxstatic_lint.libraries.haiku import naming
from jaxstatic_lint.libraries.haiku.modules import checked, lose_count, module
from jaxstatic_lint.libraries.haiku.naming import name_of
from jaxstatic_lint.libraries.haiku.runs import computed, current, note_state
from jaxstatic_lint.libraries.haiku.variables import layer_parameter
from jaxstatic_lint.libraries.jax import keys
from jaxstatic_lint.tracing.avals import dtypes, layers, shapes, sizes
from jaxstatic_lint.tracing.avals.aval import ANY_AVAL, Aval
from jaxstatic_lint.tracing.avals.mismatches import DtypeRefusal, Refusal
from jaxstatic_lint.tracing.avals.sizes import Size, number
from jaxstatic_lint.tracing.context import Machine
from jaxstatic_lint.tracing.events.library_events import RandomnessMissing
from jaxstatic_lint.tracing.library_classes import DEFAULT, option, reject, setting
from jaxstatic_lint.tracing.values.arrays import LEAF, TREE, Array
from jaxstatic_lint.tracing.values.handles import is_absent
from jaxstatic_lint.tracing.values.operands import aval_of


def size_of(value: Value) -> Size:
    return sizes.as_size(value) if kind_of(value) == "int" else SIZE


def weights(x: Aval, *shape: Size) -> Aval:
    """Most layers make their parameters in the dtype of their input."""
    return Aval(shape, False, x.dtype, False if x.dtype else None)


def result(vm: Machine, layer: Instance, node: ast.AST, operands: Sequence[Value], shape: Aval) -> Value:
    """An array of that shape, in the dtype that the input and the parameters have together."""
    dtype, _ = shapes.promoted([aval_of(vm, operand) for operand in operands], dtypes.x64(vm))
    aval = shape.with_dtype(dtype, False) if dtypes.kind(dtype) == "float" else shape.with_dtype("")
    return computed(vm, node, f"haiku.{name_of(layer)}", list(operands), aval)


def optional(
    vm: Machine, layer: Instance, node: ast.AST, flag: str, name: str, aval: Aval, inner: str = ""
) -> list[Value]:
    """A parameter that the option `flag` asks for."""
    is_wanted = setting(option(layer, flag)) if flag else True
    if is_wanted is None:
        lose_count(vm)
    return [layer_parameter(vm, layer, node, name, aval, inner)] if is_wanted else []


def linear(
    vm: Machine,
    layer: Instance,
    node: ast.AST,
    x: Value,
    size: Size,
    inner: str = "",
    bias: str = "with_bias",
) -> Value:
    """`hk.Linear`, or one that is the part `inner` of another layer."""
    aval = aval_of(vm, x)
    shape = checked(vm, node, name_of(layer), lambda: layers.dense(aval, [SIZE], [size], "ValueError"))
    features = aval.sizes[-1] if aval.sizes else SIZE
    init = "w_init" if "w_init" in layer.cells else ""
    matrix = layer_parameter(vm, layer, node, "w", weights(aval, features, size), inner, init)
    return result(
        vm, layer, node, [x, matrix, *optional(vm, layer, node, bias, "b", weights(aval, size), inner)], shape
    )


def _linear(vm: Machine, layer: Instance, args: Args) -> Value:
    return linear(vm, layer, args.node, args.at(0, "inputs"), size_of(option(layer, "output_size")))


module("Linear", "output_size with_bias=True w_init=None b_init=None name=None", _linear)


def _mlp(vm: Machine, layer: Instance, args: Args) -> Value:
    x, node = args.at(0, "inputs"), args.node
    rate, key = args.get(1, "dropout_rate") or NONE, args.get(2, "rng") or NONE
    if key is NONE and rate.is_none(vm) is FALSE:
        problem, advice = "`hk.nets.MLP` is given a dropout rate but no key", "pass `rng=hk.next_rng_key()`"
        vm.emit(RandomnessMissing(vm.site(node), ("ValueError",), problem, advice, cause=node))
    elif rate is NONE and isinstance(key, Array) and key.form >= LEAF:
        reject(
            vm,
            node,
            "ValueError",
            "`hk.nets.MLP` is given a key but no dropout rate",
            "pass both, or neither",
        )
    widths = content_of(vm, option(layer, "output_sizes"), node)
    if isinstance(widths, Many):
        lose_count(vm)
        aval = aval_of(vm, x)
        return computed(vm, node, "haiku.nets.MLP", [x], layers.with_last_sizes(aval, 1, [SIZE]))
    for index, width in enumerate(widths):
        x = linear(vm, layer, node, x, size_of(width), f"/~/linear_{index}")
        is_activated = index < len(widths) - 1 or setting(option(layer, "activate_final"))
        if is_activated is not False and (activation := option(layer, "activation")) is not DEFAULT:
            with naming.calling(vm, layer):
                activated = activation.call(vm, Args(node, [x]))
            x = activated if is_activated and isinstance(activated, Array) else computed(vm, node, "", [x])
    return x


module(
    "nets.MLP",
    "output_sizes w_init=None b_init=None with_bias=True activation=? activate_final=False name=None",
    _mlp,
)


def _sequential(vm: Machine, layer: Instance, args: Args) -> Value:
    steps = content_of(vm, option(layer, "layers"), args.node)
    x = args.at(0, "inputs")
    with naming.calling(vm, layer):
        if isinstance(steps, Many):
            lose_count(vm)
            return (
                computed(vm, args.node, "haiku.Sequential", [x], form=TREE)
                if isinstance(x, Array) and x.roots
                else UNKNOWN
            )
        for index, step in enumerate(steps):
            given = Args(args.node, [x]) if index else args.drop(1, "inputs").prepend([x])
            x = step.call(vm, given) if vm.spend() else UNKNOWN
    return x


module("Sequential", "layers name=None", _sequential)


def _embeddings(vm: Machine, layer: Instance, node: ast.AST) -> Value:
    matrix = option(layer, "embedding_matrix")
    shape = [size_of(option(layer, name)) for name in ("vocab_size", "embed_dim")]
    aval = Aval(tuple(shape), False, "float32") if is_absent(matrix) else Aval((SIZE, SIZE), False)
    return layer_parameter(vm, layer, node, "embeddings", aval, init="w_init" if is_absent(matrix) else "")


def _embed(vm: Machine, layer: Instance, args: Args) -> Value:
    ids, table = args.at(0, "ids"), _embeddings(vm, layer, args.node)
    aval, rows = aval_of(vm, ids), aval_of(vm, table)

    def rule() -> Aval:
        if aval.kind in ("float", "bool", "complex"):
            raise DtypeRefusal("ValueError", f"looks up integers, not {aval}", (), "use `.astype(jnp.int32)`")
        return Aval(
            (*aval.sizes, rows.sizes[-1] if rows.sizes else SIZE), aval.is_open, rows.dtype, rows.is_weak
        )

    return computed(vm, args.node, "haiku.Embed", [ids, table], checked(vm, args.node, "Embed", rule))


module(
    "Embed",
    "vocab_size=None embed_dim=None embedding_matrix=None w_init=None lookup_style=? name=None",
    _embed,
)


def _attention(vm: Machine, layer: Instance, args: Args) -> Value:
    node, mask = args.node, args.get(3, "mask")
    inputs = [args.at(index, name) for index, name in enumerate(("query", "key", "value"))]
    query, key, value = (aval_of(vm, x) for x in inputs)
    heads, key_size = (size_of(option(layer, name)) for name in ("num_heads", "key_size"))
    value_size, model_size = option(layer, "value_size"), option(layer, "model_size")
    if is_absent(option(layer, "w_init")) and is_absent(option(layer, "w_init_scale")):
        advice = "pass `w_init=hk.initializers.VarianceScaling()`"
        return reject(vm, node, "ValueError", "`hk.MultiHeadAttention` is made without `w_init`", advice)

    def rule() -> Aval:
        for aval in (query, key, value):
            layers.last_sizes(aval, 2, "ValueError")
        if key.sizes[1:] and value.sizes[1:] and sizes.cannot_broadcast(key.sizes[-2], value.sizes[-2]):
            problem = f"needs as many values as keys, but gets {value} and {key}"
            raise Refusal(shapes.EITHER_ERROR, problem, (value.sizes[-2], key.sizes[-2]))
        if isinstance(mask, Array):
            given = aval_of(vm, mask)
            if (
                given.rank is not None
                and query.rank
                and key.rank
                and given.rank != max(query.rank, key.rank) + 1
            ):
                problem = f"needs a mask with one more axis than its query {query}, but gets {given}"
                raise Refusal("ValueError", problem, (), "add an axis for the heads, before the last two")
            layers.require_attention_mask(given, query, key, heads, shapes.EITHER_ERROR)
        return query

    shape = checked(vm, node, "MultiHeadAttention", rule)
    width = sizes.times(heads, key_size)
    mixed = width if is_absent(value_size) else sizes.times(heads, size_of(value_size))
    parts = [
        linear(vm, layer, node, x, size, f"/{name}") if shape is query else UNKNOWN
        for x, size, name in zip(inputs, (width, width, mixed), ("query", "key", "value"), strict=True)
    ]
    is_plain = query.rank is not None and len(key.sizes) <= query.rank and not key.is_open
    attended = result(vm, layer, node, parts, layers.with_last_sizes(shape, 1, [mixed if is_plain else SIZE]))
    return linear(
        vm, layer, node, attended, width if is_absent(model_size) else size_of(model_size), "/linear"
    )


module(
    "MultiHeadAttention",
    "num_heads key_size w_init_scale=None * w_init=None with_bias=True value_size=None "
    "model_size=None name=None",
    _attention,
)


# Norms


def _norm(vm: Machine, layer: Instance, args: Args) -> Value:
    x, node = args.at(0, "inputs"), args.node
    aval, found = aval_of(vm, x), []
    if name_of(layer) == "LayerNorm" and is_absent(option(layer, "param_axis")) and aval.sizes:
        for name in ("scale", "offset"):
            found += optional(vm, layer, node, f"create_{name}", name, weights(aval, aval.sizes[-1]))
    else:
        lose_count(vm)
    is_stretched = len(args.values()) > 1 or args.is_open
    return result(vm, layer, node, [x, *found] if found else [x, UNKNOWN], ANY_AVAL if is_stretched else aval)


module(
    "LayerNorm",
    "axis create_scale create_offset eps=? scale_init=None offset_init=None "
    "use_fast_variance=False name=None * param_axis=None",
    _norm,
)
module("RMSNorm", "axis eps=? scale_init=None name=None", _norm)
module("InstanceNorm", "create_scale create_offset * name=?", _norm)
module("GroupNorm", "groups * name=?", _norm)
module("Bias", "* name=?", lambda vm, layer, args: _opaque(vm, layer, args.node, [args.at(0, "inputs")]))


def _opaque(
    vm: Machine, layer: Instance, node: ast.AST, inputs: list[Value], shape: Aval = ANY_AVAL
) -> Value:
    lose_count(vm)
    return computed(vm, node, f"haiku.{name_of(layer)}", inputs, shape.with_dtype(""))


def _use_statistics(vm: Machine, layer: Instance, args: Args, has_local_option: bool = True) -> None:
    """What a layer with batch norm does with `is_training`, its second argument."""
    node, what = args.node, f"`hk.{name_of(layer)}`"
    flag, local = args.get(1, "is_training"), args.get(2, "test_local_stats") if has_local_option else None
    if flag is None:
        reject(vm, node, "TypeError", f"{what} is called without `is_training`", "pass it in each call")
        return
    is_training = flag.truth(vm, args.node_of("is_training" if "is_training" in args.keywords else 1))
    run, reads = current(vm), local is None or setting(local) is False
    if is_training is TRUE or (is_training is FALSE and reads):
        note_state(vm, node, what)
    if run is None or not run.is_init:
        return
    if is_training is not FALSE:
        run.touched.add("statistics")
    elif reads and "statistics" not in run.touched and run.saw_every_call(vm):
        problem = f"{what} has no averages to read yet, since `init` runs it with `is_training` off"
        reject(vm, node, "ValueError", problem, "call `init` with `is_training=True`")
        run.is_plain = False


def _batch_norm(vm: Machine, layer: Instance, args: Args) -> Value:
    x, node = args.at(0, "inputs"), args.node
    aval, found = aval_of(vm, x), []
    _use_statistics(vm, layer, args)
    if aval.rank and is_absent(option(layer, "axis")) and option(layer, "data_format") is DEFAULT:
        shape = weights(aval, *[sizes.ONE] * (aval.rank - 1), aval.sizes[-1])
        for name in ("scale", "offset"):
            found += optional(vm, layer, node, f"create_{name}", name, shape)
    else:
        lose_count(vm)
    # Stored averages have the rank that the input had in `init`.
    is_same = setting(args.get(1, "is_training")) or any(aval_of(vm, one).rank == aval.rank for one in found)
    return result(vm, layer, node, [x, *(found or [UNKNOWN])], aval if is_same else ANY_AVAL)


module(
    "BatchNorm",
    "create_scale create_offset decay_rate eps=? scale_init=None offset_init=None axis=None "
    "cross_replica_axis=None cross_replica_axis_index_groups=None data_format=? name=None",
    _batch_norm,
)


def _classifier(vm: Machine, layer: Instance, args: Args) -> Value:
    x, is_resnet = args.at(0, "inputs"), name_of(layer) != "MobileNetV1"
    if is_resnet or setting(option(layer, "use_bn")):
        _use_statistics(vm, layer, args, is_resnet)
    aval, classes = aval_of(vm, x), size_of(option(layer, "num_classes"))
    return _opaque(
        vm, layer, args.node, [x], Aval((aval.sizes[0], classes), False) if aval.rank == 4 else ANY_AVAL
    )


for _depth in (18, 34, 50, 101, 152, 200):
    module(f"nets.ResNet{_depth}", "num_classes * name=?", _classifier)
module("nets.MobileNetV1", "strides=? channels=? num_classes=1000 use_bn=True name=None", _classifier)


def _averaged(vm: Machine, layer: Instance, args: Args) -> Value:
    note_state(vm, args.node, f"`hk.{name_of(layer)}`")
    return _opaque(vm, layer, args.node, [args.at(0, "value")])


module("ExponentialMovingAverage", "decay * name=?", _averaged)
module("SpectralNorm", "* name=?", _averaged)


# Layers without parameters


def _reshape(vm: Machine, layer: Instance, args: Args) -> Value:
    x, kept = args.at(0, "inputs"), number(option(layer, "preserve_dims"))
    aval, wanted = aval_of(vm, x), layer.cells.get("output_shape") or vm.new_tuple(Const(-1))

    def rule() -> Aval:
        if aval.rank is None or kept is None or type(wanted) is not Seq or wanted.items is None:
            return aval.without_shape()
        if aval.rank <= kept:
            return aval
        total = sizes.product(aval.sizes[kept:])
        fixed = sizes.product(size_of(size) for size in wanted.items if number(size) != -1)
        is_free, whole, part = (
            -1 in (constants(wanted) or map(number, wanted.items)),
            number(total),
            number(fixed),
        )
        if whole is not None and part and (whole % part if is_free else whole != part):
            raise Refusal(shapes.EITHER_ERROR, f"cannot fit {aval} into its `output_shape`", (total, fixed))
        free = total if part == 1 else sizes.quotient(total, fixed)
        return aval.with_shape(
            [*aval.sizes[:kept], *(free if number(s) == -1 else size_of(s) for s in wanted.items)]
        )

    shape = checked(vm, args.node, name_of(layer), rule)
    # It may give its input back.
    is_computed = isinstance(x, Array) and (
        x.trace is not None or (not x.is_numpy and vm.context.staging is None)
    )
    is_computed = is_computed or (kept is not None and len(aval.sizes) > kept)
    return computed(vm, args.node, f"haiku.{name_of(layer)}", [x], shape) if is_computed else UNKNOWN


module("Reshape", "output_shape preserve_dims=1 name=None", _reshape)
module("Flatten", "preserve_dims=1 name=None", _reshape)


@models("haiku.dropout")
def dropout(vm: Machine, args: Args) -> Value:
    key, rate, x = args.at(0, "rng"), args.at(1, "rate"), args.at(2, "x")
    if type(rate) is Const and isinstance(rate.value, int | float):
        if not 0 <= rate.value < 1:
            problem = f"`hk.dropout` is given the rate {rate.value}"
            return reject(vm, args.node, "ValueError", problem, "give a rate of at least 0 and less than 1")
        if not rate.value:
            return x
        if key is NONE:
            advice = "pass `hk.next_rng_key()`, and give `apply` a key"
            vm.emit(RandomnessMissing(vm.site(args.node), ("TypeError",), "`hk.dropout` has no key", advice))
        keys.note_draw(vm, "haiku.dropout", Args(args.node, [key], shift=args.shift))
    elif not (isinstance(x, Array) and x.trace is not None):
        # With a rate of zero it would give its input back.
        return x.another() if isinstance(x, Array) and not x.is_numpy else UNKNOWN
    aval = aval_of(vm, x)
    shape = aval if aval.kind == "float" else aval.with_dtype("")
    return computed(vm, args.node, "haiku.dropout", [x, key, rate] if type(rate) is Const else [x], shape)


def _array_function(name: str, vm: Machine, args: Args) -> Value:
    return computed(vm, args.node, name, args.values())


models("haiku.multinomial")(partial(_array_function, "haiku.multinomial"))


@models("haiku.one_hot")
def one_hot(vm: Machine, args: Args) -> Value:
    return vm.library.call(
        vm,
        "jax.nn.one_hot",
        args
        if len(args.positional) < 3
        else Args(args.node, args.positional[:2], {"dtype": args.positional[2]}),
    )
