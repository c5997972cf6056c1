"""Recurrent cores, and unrolling them."""

from __future__ import annotations

import ast
from functools import partial

from jaxstatic_lint.engine import (
    HANDLERS,
    SIZE,
    TRUE,
    UNKNOWN,
    Args,
    Const,
    Instance,
    Many,
    Native,
    Seq,
    Value,
    content_of,
    flag,
    get_attribute,
    get_item,
)
from jaxstatic_lint.libraries.haiku import naming
from jaxstatic_lint.libraries.haiku.layers import linear, result, size_of, weights
from jaxstatic_lint.libraries.haiku.modules import checked, lose_count, module
from jaxstatic_lint.libraries.haiku.naming import name_of
from jaxstatic_lint.libraries.haiku.runs import as_own, computed
from jaxstatic_lint.libraries.haiku.variables import SIZE_SPEC, layer_parameter
from jaxstatic_lint.libraries.jax.api_calls import require_concrete
from jaxstatic_lint.tracing.avals import dtypes, layers, shapes, sizes
from jaxstatic_lint.tracing.avals.aval import ANY_AVAL, Aval
from jaxstatic_lint.tracing.avals.mismatches import Refusal
from jaxstatic_lint.tracing.context import Machine
from jaxstatic_lint.tracing.library_classes import filled, named_tuple, option, reject, setting
from jaxstatic_lint.tracing.trees.pytrees import leaves_of, map_leaves
from jaxstatic_lint.tracing.values.arrays import ARRAY, Array
from jaxstatic_lint.tracing.values.handles import is_absent
from jaxstatic_lint.tracing.values.operands import aval_of

_LSTM_STATE = named_tuple(["haiku.LSTMState"], "hidden cell")


def _initial_state(vm: Machine, core: Instance, args: Args) -> Value:
    batch, name = args.get(0, "batch_size"), f"haiku.{name_of(core)}"
    if batch is None:
        problem = "`initial_state` is not given `batch_size`"
        return reject(vm, args.node, "TypeError", problem, "pass it, or `None` for inputs without a batch")
    require_concrete(vm, batch, args.node_of(0), f"{name}.initial_state", "batch_size", SIZE_SPEC)
    hidden, rows = size_of(option(core, "hidden_size")), sizes.as_shape(batch)
    is_open = not is_absent(batch) and rows is None
    aval = Aval((*(rows or ()), hidden), is_open, dtypes.default("float", dtypes.x64(vm)), False)
    zeros = computed(vm, args.node, name, [], aval)
    return filled(vm, _LSTM_STATE, hidden=zeros, cell=zeros.another()) if name_of(core) == "LSTM" else zeros


def _require_step(x: Aval) -> None:
    if len(x.sizes) > 2 or x.rank == 0:
        advice = "give it one step, `[batch, features]`; `hk.dynamic_unroll` runs it over a sequence"
        raise Refusal("ValueError", f"takes 1 or 2 axes, but gets {x}", (), advice)


def _lstm(vm: Machine, core: Instance, args: Args) -> Value:
    node, x, state = args.node, args.at(0, "inputs"), args.get(1, "prev_state")
    if state is None or is_absent(state) or type(state) is Seq or state.is_one_array:
        advice = "pass `core.initial_state(batch_size)`, or an `hk.LSTMState`"
        return reject(
            vm, node, "AttributeError TypeError ValueError", "`hk.LSTM` is not given its state", advice
        )
    hidden, cell = (get_attribute(vm, state, name, node) for name in ("hidden", "cell"))
    aval, before, size = aval_of(vm, x), aval_of(vm, hidden), size_of(option(core, "hidden_size"))

    def rule() -> Aval:
        _require_step(aval)
        batch, rows = (Aval(one.sizes[:-1], one.is_open) for one in (aval, before))
        if shapes.surely_differ(batch, rows):
            problem = f"needs one state for each input, but gets the input {aval} and the state {before}"
            advice = "give `initial_state` the size of the batch, which `hk.dynamic_unroll` takes from axis 1"
            raise Refusal(
                "TypeError ValueError", problem, sizes.first_difference(batch.sizes, rows.sizes) or (), advice
            )
        width = sizes.plus(aval.sizes[-1], before.sizes[-1]) if aval.sizes and before.sizes else SIZE
        return layers.with_last_sizes(aval if before.is_open else before, 1, [width])

    shape = checked(vm, node, "LSTM", rule)
    gates = linear(
        vm, core, node, result(vm, core, node, [x, hidden], shape), sizes.times(4, size), "/linear", ""
    )
    new = result(vm, core, node, [gates, cell], layers.with_last_sizes(shape, 1, [size]))
    return vm.new_tuple(new, filled(vm, _LSTM_STATE, hidden=new, cell=new.another()))


def _simple_core(vm: Machine, core: Instance, args: Args) -> Value:
    node, x, is_gated = args.node, args.at(0, "inputs"), name_of(core) == "GRU"
    state = args.at(1, "state" if is_gated else "prev_state")
    aval, before, size = aval_of(vm, x), aval_of(vm, state), size_of(option(core, "hidden_size"))

    def rule() -> Aval:
        if is_gated:
            _require_step(aval)
            layers.dense(before, [size], [size], shapes.EITHER_ERROR)
        return shapes.broadcast(*(layers.with_last_sizes(one, 1, [size]) for one in (aval, before)))

    shape = checked(vm, node, name_of(core), rule)
    if is_gated:
        gates, features = sizes.times(3, size), aval.sizes[-1] if aval.sizes else SIZE
        wanted = {"w_i": (features, gates), "w_h": (size, gates), "b": (gates,)}
        parts = [
            x,
            state,
            *(layer_parameter(vm, core, node, name, weights(aval, *one)) for name, one in wanted.items()),
        ]
    else:
        parts = [
            linear(vm, core, node, x, size, "/linear", ""),
            linear(vm, core, node, state, size, "/linear_1", "double_bias"),
        ]
    new = result(vm, core, node, parts, shape)
    return vm.new_tuple(new, new)


module("LSTM", "hidden_size name=None", _lstm, is_core=True, initial_state=_initial_state)
module(
    "GRU",
    "hidden_size w_i_init=? w_h_init=? b_init=? name=None",
    _simple_core,
    is_core=True,
    initial_state=_initial_state,
)
module(
    "VanillaRNN",
    "hidden_size double_bias=True name=None",
    _simple_core,
    is_core=True,
    initial_state=_initial_state,
)


def _parts(vm: Machine, deep: Instance, node: ast.AST) -> list[tuple[Value, bool]] | None:
    """Each layer, and whether it is a core. None if that cannot be told."""
    found = content_of(vm, option(deep, "layers"), node)
    if isinstance(found, Many) or any(
        part is UNKNOWN or (type(part) is Instance and part.cls.trait("opaque")) for part in found
    ):
        return None
    return [(part, part.instance_of("haiku.RNNCore") is TRUE) for part in found]


def _deep(vm: Machine, deep: Instance, args: Args) -> Value:
    node, x, parts = args.node, args.at(0, "inputs"), _parts(vm, deep, args.node)
    if parts is None:
        return vm.escape(args, "haiku.DeepRNN")
    states: list[Value] = []
    with naming.calling(vm, deep):
        for part, is_core in parts:
            state = [get_item(vm, args.at(1, "state"), Const(len(states)), node)] if is_core else []
            x = part.call(vm, Args(node, [x, *state]))
            if is_core:
                x, new = _pair(x)
                states.append(new)
    return vm.new_tuple(x, vm.new_tuple(*states))


def _deep_state(vm: Machine, deep: Instance, args: Args) -> Value:
    parts = _parts(vm, deep, args.node)
    if parts is None:
        return UNKNOWN
    return vm.new_tuple(*(_state_of(vm, part, args) for part, is_core in parts if is_core))


def _state_of(vm: Machine, core: Value, args: Args) -> Value:
    return get_attribute(vm, core, "initial_state", args.node).call(vm, args)


def _reset(vm: Machine, core: Instance, args: Args) -> Value:
    x, _ = _pair(args.at(0, "inputs"))
    return option(core, "core").call(vm, Args(args.node, [x, args.at(1, "state")]))


module("DeepRNN", "layers name=None", _deep, is_core=True, initial_state=_deep_state)
module(
    "ResetCore",
    "core name=None",
    _reset,
    is_core=True,
    initial_state=lambda vm, core, args: _state_of(vm, option(core, "core"), args),
)


def _pair(value: Value) -> tuple[Value, Value]:
    items = value.items if type(value) is Seq else None
    return (items[0], items[1]) if items and len(items) == 2 else (UNKNOWN, UNKNOWN)


def _reshaped(vm: Machine, tree: Value, node: ast.AST, how: str) -> Value:
    """Each array with its first two axes swapped, without its first, or with none known."""

    def change(leaf: Value, depth: int) -> Value:
        if not isinstance(leaf, Array):
            return UNKNOWN
        aval = aval_of(vm, leaf)
        if how == "swap" and aval.rank and aval.rank > 1:
            aval = aval.with_shape([aval.sizes[1], aval.sizes[0], *aval.sizes[2:]])
        else:
            aval = aval.without_first_axis() if how == "first" and not aval.is_open else aval.without_shape()
        return computed(vm, node, "", [leaf], aval, leaf.form)

    return map_leaves(vm, tree, change, node)


def _unroll(is_static: bool, vm: Machine, args: Args) -> Value:
    node, core, inputs = args.node, args.at(0, "core"), args.at(1, "input_sequence")
    state, is_time_major = args.at(2, "initial_state"), setting(args.get(3, "time_major") or Const(True))
    how = "any" if is_time_major is None else "swap"
    inputs = inputs if is_time_major else _reshaped(vm, inputs, node, how)

    def step(vm: Machine, given: Args) -> Value:
        output, new = _pair(core.call(vm, Args(node, [given.at(1), given.at(0)])))
        return vm.new_tuple(new, output)

    if is_static:
        state, outputs = _unroll_in_python(vm, Native(step), state, inputs, node)
    else:
        scan = partial(vm.library.call, vm, "jax.lax.scan", Args(node, [Native(step), state, inputs]))
        state, outputs = _pair(as_own(vm, node, scan))
    is_last = flag(args, "return_all_states", False) is False and len(args.positional) < 6
    return vm.new_tuple(
        outputs if is_time_major else _reshaped(vm, outputs, node, how), state if is_last else UNKNOWN
    )


def _unroll_in_python(
    vm: Machine, step: Value, state: Value, inputs: Value, node: ast.AST
) -> tuple[Value, Value]:
    first = next((aval_of(vm, leaf) for leaf in leaves_of(vm, inputs, node)), ANY_AVAL)
    length = first.sizes[0] if first.rank else SIZE
    state, output = _pair(step.call(vm, Args(node, [state, _reshaped(vm, inputs, node, "first")])))
    lose_count(vm)

    def stacked(leaf: Value, depth: int) -> Value:
        aval = aval_of(vm, leaf)
        shape = aval.with_shape(None if aval.is_open else [length, *aval.sizes])
        return (
            computed(vm, node, "", [leaf], shape, min(ARRAY, leaf.form))
            if isinstance(leaf, Array)
            else UNKNOWN
        )

    def later(leaf: Value, depth: int) -> Value:
        return leaf.another() if isinstance(leaf, Array) else UNKNOWN

    return map_leaves(vm, state, later, node), map_leaves(vm, output, stacked, node)


HANDLERS["haiku.static_unroll"] = partial(_unroll, True)
HANDLERS["haiku.dynamic_unroll"] = partial(_unroll, False)
