"""Calls of a jitted function that compile again on each iteration of a Python loop."""

from __future__ import annotations

import ast
from typing import TYPE_CHECKING

from jaxstatic_lint.engine import COUNTER, SCALED_COUNTER, Const, Function, Loop, Partial, Value
from jaxstatic_lint.tracing import events
from jaxstatic_lint.tracing.boundary import Boundary
from jaxstatic_lint.tracing.context import Machine
from jaxstatic_lint.tracing.transformed import Transformed

if TYPE_CHECKING:
    from jaxstatic_lint.libraries.jax.jit import Jit

MIN_VALUES = 3
MAX_REPEATED_VALUES = 32


def _repeats_one_step(loop: Loop) -> bool:
    """A loop over a written list of cases is a sweep, in which each case has to compile."""
    is_for = isinstance(loop.node, ast.For)
    return isinstance(loop.node, ast.While) or loop.is_counted or (loop.is_open and is_for)


def _is_new(vm: Machine, function: Value, loop: Loop) -> bool:
    return isinstance(function, Function | Partial | Transformed) and not vm.heap.is_older(
        function.born, loop.born
    )


def check_call(vm: Machine, jit: Jit, boundary: Boundary) -> None:
    if not vm.loops or not _repeats_one_step(loop := vm.loops[-1]):
        return
    args, call = boundary.args, boundary.trace.site
    if not vm.heap.is_older(jit.born, loop.born):
        if loop.iteration and jit.is_in_loop and _is_new(vm, jit.function, loop):
            vm.emit(events.Recompiled(jit.wrapped, (), jit, call, loop.node))
        return
    for slot, value in args.slots():
        if not jit.is_static(slot, args):
            continue
        is_changing = _changes(vm, (args.node, slot, loop.node), value) and _counts_far(
            vm, args.node_of(slot)
        )
        if (is_changing or _is_new(vm, value, loop)) and loop.iteration:
            vm.emit(
                events.Recompiled(
                    boundary.argument(slot), (), jit, call, loop.node, boundary.name_of(slot), slot
                )
            )


def _counts_far(vm: Machine, argument: ast.AST) -> bool:
    """In nested loops, an outer counter changes seldom, and a short inner one soon repeats its values."""
    if len(vm.loops) == 1:
        return True
    node = vm.loops[-1].node
    assigned = {n.id for n in ast.walk(node) if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Store)}
    is_inner = any(isinstance(n, ast.Name) and n.id in assigned for n in ast.walk(argument))
    return is_inner and vm.loops[-1].length > MAX_REPEATED_VALUES


def _changes(vm: Machine, place: object, value: Value) -> bool:
    if type(value) is not Const or type(value.value) not in (int, float):
        return value is COUNTER or value is SCALED_COUNTER
    seen = vm.notes.path.cells.get(("values", place), frozenset()) | {value.value}
    vm.heap.write(vm.notes.path, ("values", place), seen)
    return len(seen) >= MIN_VALUES
