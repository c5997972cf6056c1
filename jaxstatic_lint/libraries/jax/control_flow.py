"""`scan`, `while_loop`, `fori_loop`, `cond`, `switch` and their kin."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial

from jaxstatic_lint.engine import (
    NONE,
    SIZE,
    UNKNOWN,
    Args,
    CallableValue,
    Many,
    Seq,
    Value,
    content_of,
    models,
)
from jaxstatic_lint.libraries.jax import keys
from jaxstatic_lint.libraries.jax.api_calls import require_concrete
from jaxstatic_lint.tracing import events
from jaxstatic_lint.tracing.arrays import ARRAY, LEAF, Array
from jaxstatic_lint.tracing.aval import SCALAR, SOME_AXES, Aval
from jaxstatic_lint.tracing.boundary import Boundary
from jaxstatic_lint.tracing.context import Machine
from jaxstatic_lint.tracing.pytrees import leaves_of, map_leaves

_CONCRETE = {
    "raises": [events.CONCRETE_ERROR, events.BOOL_ERROR, events.INDEX_ERROR, "TypeError"],
    "none_ok": True,
}


def _loop(vm: Machine, name: str, body: Value, args: Args) -> Boundary:
    # The body's parameters are not this call's arguments, so only the call as a whole can be pointed at.
    boundary = Boundary(vm, name, body, Args(args.node, []), stages=True)
    boundary.trace.reused = boundary.trace.loops = True
    return boundary


def _require(vm: Machine, name: str, args: Args, *options: tuple[int | None, str]) -> None:
    for index, option in options:
        if value := args.get(index, option):
            slot = option if index is None or option in args.keywords else index
            require_concrete(vm, value, args.node_of(slot), name, option, _CONCRETE)


def _carried(boundary: Boundary, slot: int, value: Value) -> Value:
    """Each step has a carry of its own, even if the first is a key that is known."""
    traced = boundary.traced(slot, value)
    return map_leaves(boundary.vm, traced, lambda leaf, depth: leaf.another(), boundary.args.node)


def _sliced(boundary: Boundary, slot: int, value: Value) -> Value:
    boundary.inward = Aval.without_first_axis
    traced = boundary.traced(slot, value)
    boundary.inward = None
    return traced


def _stacked(array: Array) -> Array:
    return array.with_aval(array.aval.with_shape_of(SOME_AXES)).another()


def _final(
    boundary: Boundary, carry: Value, result: Value, adjust: Callable[[Array], Array] | None = None
) -> Value:
    keys.check_carry(boundary.vm, boundary.trace, carry, result)

    carried = leaves_of(boundary.vm, carry, boundary.args.node) if adjust is not None else []

    def finish(array: Array) -> Array:
        # JAX forwards past the loop what the body hands on unchanged.
        is_unchanged = any(array.token is leaf for leaf in carried)
        return (array if adjust is None or is_unchanged else adjust(array)).another()

    if result is not UNKNOWN:
        return boundary.leave(result, adjust=finish)

    def forget_tangents(array: Array) -> Array:
        return array.with_provenance(array.provenance.without_tangents()).another()

    return boundary.leave(carry, adjust=forget_tangents)


@models("jax.lax.scan")
def scan(vm: Machine, args: Args) -> Value:
    if vm.context.is_disabled:
        return UNKNOWN
    _require(vm, "jax.lax.scan", args, (3, "length"), (4, "reverse"), (5, "unroll"))
    boundary = _loop(vm, "jax.lax.scan", args.at(0, "f"), args)
    carry = _carried(boundary, 0, args.at(1, "init"))
    result = boundary.run(Args(args.node, [carry, _sliced(boundary, 1, args.get(2, "xs") or NONE)]))
    parts = result.items if type(result) is Seq else None
    final, outputs = parts if parts and len(parts) == 2 else (UNKNOWN, UNKNOWN)
    return vm.new_tuple(_final(boundary, carry, final), boundary.leave(outputs, adjust=_stacked))


@models("jax.lax.map")
def map_over(vm: Machine, args: Args) -> Value:
    if vm.context.is_disabled:
        return UNKNOWN
    _require(vm, "jax.lax.map", args, (None, "batch_size"))
    boundary = _loop(vm, "jax.lax.map", args.at(0, "f"), args)
    result = boundary.run(Args(args.node, [_sliced(boundary, 0, args.at(1, "xs"))]))
    return boundary.leave(result, adjust=_stacked)


def _irreversible(boundary: Boundary, array: Array) -> Array:
    if not array.tangents or array.provenance.loop is not None:
        return array
    return array.with_provenance(
        array.provenance._replace(loop=(boundary.trace.site, boundary.trace.short_name))
    )


@models("jax.lax.while_loop")
def while_loop(vm: Machine, args: Args) -> Value:
    if vm.context.is_disabled:
        return UNKNOWN
    start = args.at(2, "init_val")
    test = _loop(vm, "jax.lax.while_loop", args.at(0, "cond_fun"), args)
    test.leave(test.run(Args(args.node, [_carried(test, 0, start)])))
    boundary = _loop(vm, "jax.lax.while_loop", args.at(1, "body_fun"), args)
    carry = _carried(boundary, 0, start)
    return _final(boundary, carry, boundary.run(Args(args.node, [carry])), partial(_irreversible, boundary))


def counted_loop(
    vm: Machine, name: str, body: Value, args: Args, start: Value | None, is_dynamic: bool
) -> Value:
    """The body takes the index, and a carry unless `start` is None."""
    boundary = _loop(vm, name, body, args)
    index = boundary.traced(0, SIZE)
    carry = start and _carried(boundary, 1, start)
    result = boundary.run(Args(args.node, [index] if carry is None else [index, carry]))
    return _final(boundary, carry or NONE, result, partial(_irreversible, boundary) if is_dynamic else None)


@models("jax.lax.fori_loop")
def fori_loop(vm: Machine, args: Args) -> Value:
    if vm.context.is_disabled:
        return UNKNOWN
    _require(vm, "jax.lax.fori_loop", args, (None, "unroll"))
    is_dynamic = any(
        isinstance(bound, Array) and bound.roots for bound in (args.at(0, "lower"), args.at(1, "upper"))
    )
    return counted_loop(
        vm, "jax.lax.fori_loop", args.at(2, "body_fun"), args, args.at(3, "init_val"), is_dynamic
    )


def trace_branches(vm: Machine, name: str, branches: Sequence[Value], choice: Value, operands: Args) -> Value:
    """Every branch is traced, but only one of them runs."""

    def run(branch: Value) -> Value:
        boundary = Boundary(vm, name, branch, operands, stages=True)
        boundary.trace.selector = choice
        return boundary.leave(boundary.run(operands.map(boundary.traced)), adjust=partial(_chosen_by, choice))

    fork = vm.latest_fork
    results = vm.explore([partial(run, branch) for branch in branches], False)
    vm.latest_fork = fork
    known = [result for result in results if result is not UNKNOWN]
    return vm.joiner(True).all(known) if len(known) == len(results) else UNKNOWN


def _chosen_by(choice: Value, array: Array) -> Array:
    if not isinstance(choice, Array) or not choice.roots or choice.trace is None or not choice.trace.live:
        return array
    roots = choice.roots if not array.roots or array.roots[0].kind == "staged" else array.roots
    trace = choice.trace if array.trace is None or array.trace.born < choice.trace.born else array.trace
    return array.with_provenance(array.provenance._replace(roots=roots, trace=trace))


def _operands(args: Args, count: int) -> Args:
    operands = args.drop(count, *args.keywords)
    if "operand" in args.keywords:
        operands.positional, operands.shift = [args.keywords["operand"]], None
    return operands


@models("jax.lax.cond")
def cond(vm: Machine, args: Args) -> Value:
    branches = [args.at(1, "true_fun"), args.at(2, "false_fun")]
    is_old_form = len(args.positional) == 5 and isinstance(args.positional[4], CallableValue)
    if vm.context.is_disabled or is_old_form:
        return UNKNOWN
    return trace_branches(vm, "jax.lax.cond", branches, args.at(0, "pred"), _operands(args, 3))


@models("jax.lax.switch")
def switch(vm: Machine, args: Args) -> Value:
    content = content_of(vm, args.at(1, "branches"), args.node)
    if vm.context.is_disabled:
        return UNKNOWN
    if not isinstance(content, Many) and len(content) == 1:
        return content[0].call(vm, _operands(args, 2))
    branches = (content.element,) if isinstance(content, Many) else content[:16]
    return trace_branches(
        vm, "jax.lax.switch", branches or (UNKNOWN,), args.at(0, "index"), _operands(args, 2)
    )


@models("jax.lax.associative_scan")
def associative_scan(vm: Machine, args: Args) -> Value:
    elements = args.at(1, "elems")
    _require(vm, "jax.lax.associative_scan", args, (2, "reverse"), (3, "axis"))

    def some(leaf: Value, depth: int) -> Value:
        return leaf.part(leaf.form) if isinstance(leaf, Array) and not leaf.is_numpy else UNKNOWN

    halves = [map_leaves(vm, elements, some, args.node) for _ in range(2)]
    return map_leaves(vm, args.at(0, "fn").call(vm, Args(args.node, halves)), some, args.node)


@models("jax.numpy.piecewise")
def piecewise(vm: Machine, args: Args) -> Value:
    element, pieces = args.at(0, "x"), args.at(2, "funclist")
    functions = [
        piece
        for piece in (pieces.members() if type(pieces) is Seq else ())
        if isinstance(piece, CallableValue)
    ]
    operands = args.drop(3).prepend([element.part(ARRAY) if isinstance(element, Array) else UNKNOWN])
    operands.shift = None
    result = trace_branches(vm, "jax.numpy.piecewise", functions or [UNKNOWN], element, operands)
    return result.part(LEAF) if isinstance(result, Array) else UNKNOWN


@models("jax.experimental.ode.odeint")
def odeint(vm: Machine, args: Args) -> Value:
    boundary = _loop(vm, "jax.experimental.ode.odeint", args.at(0, "func"), args)
    time = Array(vm.heap.clock, SCALAR.with_dtype("float"))
    operands = Args(args.node, [args.at(1, "y0"), time, *args.positional[3:]], star=args.star)
    state = operands.map(boundary.traced)
    boundary.run(state)
    return boundary.leave(state.at(0), adjust=_stacked)
