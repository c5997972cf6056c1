"""Calls of a jitted function that compile again on each iteration of a Python loop."""

from __future__ import annotations

import ast
from typing import TYPE_CHECKING

from jaxstatic_lint.engine.handlers import called_name
from jaxstatic_lint.engine.machine import Loop, Machine
from jaxstatic_lint.engine.objects import Function, Partial
from jaxstatic_lint.engine.values import COUNTER, SCALED_COUNTER, Const, Value
from jaxstatic_lint.models import events
from jaxstatic_lint.models.boundary import Boundary
from jaxstatic_lint.models.transformed import Transformed

if TYPE_CHECKING:
    from jaxstatic_lint.models.jit import Jit

MIN_VALUES = 3


def _repeats_one_step(loop: Loop) -> bool:
    """A loop over a written list of cases is a sweep, in which each case has to compile."""
    if isinstance(loop.node, ast.While):
        return True
    source = getattr(loop.node, "iter", None)
    name = called_name(source) if isinstance(source, ast.Call) else ""
    return name in ("range", "trange", "tqdm") or (loop.is_open and isinstance(loop.node, ast.For))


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
            vm.emit(events.Recompiled(jit.wrapped, (), jit, call))
        return
    for slot, value in args.slots():
        if jit.is_static(slot, args) and _changes(vm, (args.node, slot, loop.node), value) and loop.iteration:
            vm.emit(events.Recompiled(boundary.argument(slot), (), jit, call, boundary.name_of(slot), slot))


def _changes(vm: Machine, place: object, value: Value) -> bool:
    if type(value) is not Const or type(value.value) not in (int, float):
        return value is COUNTER or value is SCALED_COUNTER
    seen = vm.notes.path.cells.get(("values", place), frozenset()) | {value.value}
    vm.heap.write(vm.notes.path, ("values", place), seen)
    return len(seen) >= MIN_VALUES
