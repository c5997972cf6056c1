"""Loops and comprehensions. Short ones are unrolled; the rest run twice, widening their values."""

from __future__ import annotations

import ast
from collections.abc import Callable
from functools import partial
from typing import Any

from jaxstatic_lint.engine.interpret import conditions
from jaxstatic_lint.engine.interpret.assignment import assign
from jaxstatic_lint.engine.interpret.evaluation import EVALUATORS, RUNNERS, evaluate, run_block
from jaxstatic_lint.engine.interpret.frames import RETURN, Exit, Loop
from jaxstatic_lint.engine.interpret.machine import Machine
from jaxstatic_lint.engine.interpret.subscripts import content_of, with_entry
from jaxstatic_lint.engine.values.base import (
    COUNTER,
    FALSE,
    NONE,
    SIZE,
    TRUE,
    UNDECIDED,
    UNKNOWN,
    Const,
    Static,
    Unknown,
    Value,
    kind_of,
)
from jaxstatic_lint.engine.values.containers import CONTENT, MAX_ITEMS, Dict, Entries, Many, Seq
from jaxstatic_lint.engine.values.drift import has_drifted, loosened
from jaxstatic_lint.engine.values.objects import Scope
from jaxstatic_lint.engine.values.paths import Raised

Comprehension = ast.ListComp | ast.SetComp | ast.DictComp | ast.GeneratorExp
MAX_UNROLLED = 12
MAX_UNROLLED_NUMBERS = 4
MAX_REPEATED_NESTING = 2
COSTLY_ITERATION = 40


def _shortened(vm: Machine, iterable: Value, node: ast.AST) -> tuple[Value, ...] | Many:
    content = content_of(vm, iterable, node)
    if isinstance(content, Many):
        return content
    is_numbers = all(kind_of(item) in ("int", "float") for item in content)
    # A module's own loops fill its registries.
    longest = MAX_UNROLLED if vm.depth or vm.loops else MAX_ITEMS
    limit = 1 if vm.steps <= 0 else MAX_UNROLLED_NUMBERS if is_numbers else longest
    if len(content) <= limit:
        return content
    return Many(COUNTER if type(iterable) is Const and is_numbers else vm.any_of(content))


def _fresh(vm: Machine, element: Value) -> Value:
    """One of the members that `element` stands for, and not the same one as last time."""
    if type(element) is Seq and element.kind == "tuple" and element.items is not None and vm.spend():
        return vm.new_tuple(*(_fresh(vm, item) for item in element.items))
    return element.another()


def _resume(vm: Machine, states: list[dict[str, Value]], is_live: bool) -> bool:
    """Join the variables saved at jumps into the present ones. Returns whether any path goes on."""
    if not states:
        return is_live
    scope = vm.frame.scope
    joiner = vm.joiner(True)
    if not is_live:
        for name, value in states.pop().items():
            vm.heap.write(scope, name, value)
    for state in states:
        for name, value in state.items():
            if value is not (now := scope.cells.get(name)):
                vm.heap.write(scope, name, joiner.cells(name, now, value))
    states.clear()
    return True


def _iterate(vm: Machine, loop: Loop, begin: Callable[[], object], body: list[ast.stmt]) -> bool:
    """Run one iteration. Returns whether another may follow."""
    loop.born = vm.heap.tick()
    alternative, returned, broken = vm.alternative, len(vm.frame.returns), len(loop.breaks)
    try:
        begin()
        is_live = run_block(vm, body) is None
    except Raised:
        if not loop.breaks and not loop.continues:
            raise
        is_live = False
    if len(vm.frame.returns) == returned and len(loop.breaks) == broken:
        vm.alternative = alternative
    is_live = _resume(vm, loop.continues, is_live)
    vm.rejoin(loop.exits)
    loop.iteration += 1
    return is_live


def _widening(vm: Machine, iteration: Callable[[], bool]) -> bool:
    """Run an iteration that stands for many: whatever it counts or collects is no longer known exactly."""
    heap = vm.heap
    vm.summarised_loops += 1
    mark = heap.begin()
    try:
        return iteration()
    finally:
        writes = heap.undo(mark)
        joiner = vm.joiner(False)
        drifted = {cell for cell, value in writes.items() if has_drifted(cell[0].cells.get(cell[1]), value)}
        is_unsteady = any(not _counts_up(cell[0].cells[cell[1]], writes[cell]) for cell in drifted)
        for (owner, key), value in writes.items():
            before: Any = owner.cells.get(key)
            if kind_of(before) in ("int", "float") and kind_of(value) in ("int", "float"):
                is_counted = _counts_up(before, value) or (before is COUNTER and value is COUNTER)
                value = COUNTER if is_counted else joiner.values(before, value)
            elif key == CONTENT or (
                type(value) in (Seq, Dict) and type(before) is type(value) and _grew(before, value)
            ):
                value = joiner.cells(key, before, value)
            elif type(value) is Const and kind_of(value) == "str" and type(before) in (Const, Static):
                value = vm.any_of([before, value])
            elif (owner, key) in drifted:
                value = value.with_any_sizes(before) if value.is_array else joiner.values(before, value)
            elif is_unsteady and isinstance(value, Value) and value is not before:
                value = loosened(value)
            heap.write(owner, key, value)


def _counts_up(before: Value, after: Value) -> bool:
    return type(before) is Const and type(after) is Const and after.value - before.value == 1


def _grew(before: Seq | Dict, after: Seq | Dict) -> bool:
    sizes = [length.value if type(length := side.length()) is Const else None for side in (before, after)]
    return sizes[0] != sizes[1]


def _can_repeat(vm: Machine, steps_before: int) -> bool:
    """Whether another iteration is worth its cost. A program's own loops always are, for their warnings."""
    is_cheap = steps_before - vm.steps <= COSTLY_ITERATION
    is_wanted = (vm.entry.is_program or vm.entry.is_thorough) and vm.context.began is None
    return (is_wanted and vm.depth <= 1 and len(vm.loops) <= 1) or (vm.steps > 0 and (is_cheap or is_wanted))


def _unroll(vm: Machine, items: tuple[Value, ...], iteration: Callable[[Value], bool]) -> bool:
    for index, item in enumerate(items):
        steps = vm.steps
        if not iteration(item):
            return False
        rest = items[index + 1 :]
        is_too_long = len(items) > MAX_UNROLLED and steps - vm.steps > COSTLY_ITERATION
        if len(rest) > 1 and (is_too_long or not _can_repeat(vm, steps)):
            return _widening(vm, partial(iteration, vm.any_of(rest).another()))
    return True


def _repeat(vm: Machine, iteration: Callable[[], bool]) -> bool:
    steps = vm.steps
    is_live = _widening(vm, iteration)
    if is_live and _can_repeat(vm, steps) and len(vm.loops) <= MAX_REPEATED_NESTING:
        try:
            _widening(vm, iteration)
        except Raised:
            # The loop may have had only one iteration.
            return True
    return is_live


def _drain(vm: Machine, test: ast.expr, is_sure: bool) -> None:
    """`while items:` ends when there are none."""
    items = evaluate(vm, test)
    if type(items) is Seq and items.kind == "list":
        vm.heap.write(items, CONTENT, () if is_sure else Many(UNKNOWN))


def run_loop(vm: Machine, node: ast.For | ast.AsyncFor | ast.While) -> Exit | None:
    frame = vm.frame
    frame.may_exit = True
    loop = Loop(node, vm.heap.clock)
    alternative, outer, returned = vm.alternative, vm.loops, len(frame.returns)
    if isinstance(node, ast.While):
        truth = conditions.test(vm, node.test)
        content: tuple[Value, ...] | Many = () if truth is FALSE else Many(UNKNOWN)
    else:
        iterable = evaluate(vm, node.iter)
        content = _shortened(vm, iterable, node.iter)
        if type(length := iterable.length()) is Const:
            loop.length = length.value
        loop.is_counted = iterable.instance_of("builtins.range") is TRUE
        loop.is_open = isinstance(iterable, Unknown) or iterable.is_array

    def begin(element: Value) -> None:
        frame.statement = node
        if not isinstance(node, ast.While):
            assign(vm, node.target, _fresh(vm, element) if isinstance(content, Many) else element)
        elif loop.iteration and conditions.test(vm, node.test) is FALSE:
            raise Raised

    frame.loops.append(loop)
    vm.loops = (*outer, loop)
    try:
        if isinstance(content, Many):
            try:
                _repeat(vm, partial(_iterate, vm, loop, partial(begin, content.element), node.body))
            except Raised:
                # There may have been no iteration at all.
                if vm.catching:
                    raise
            is_live = not (isinstance(node, ast.While) and type(node.test) is ast.Constant)
        else:
            is_live = _unroll(vm, content, lambda item: _iterate(vm, loop, partial(begin, item), node.body))
    finally:
        frame.loops.pop()
        vm.loops = outer
    if isinstance(node, ast.While) and type(node.test) in (ast.Name, ast.Attribute):
        _drain(vm, node.test, is_sure=not loop.breaks)
    if is_live and node.orelse:
        try:
            is_live = run_block(vm, node.orelse) is None
        except Raised:
            if not loop.breaks:
                raise
            is_live = False
    if len(frame.returns) == returned:
        vm.alternative = alternative
    return None if _resume(vm, loop.breaks, is_live) else RETURN


class _Collector:
    """Runs a comprehension's clauses. `is_exact` stays true while each result is known to be there."""

    def __init__(self, vm: Machine, node: Comprehension) -> None:
        self.vm = vm
        self.node = node
        self.results: list[tuple[Value, Value]] = []
        self.is_exact = True
        self.varies = True
        self.is_counted = False

    def clause(self, index: int, content: tuple[Value, ...] | Many | None = None) -> Value:
        vm, node = self.vm, self.node
        if index == len(node.generators):
            vm.steps -= 1
            if isinstance(node, ast.DictComp):
                self.results.append((evaluate(vm, node.key), evaluate(vm, node.value)))
            else:
                self.results.append((NONE, evaluate(vm, node.elt)))
            return NONE
        clause = node.generators[index]
        if content is None:
            content = _shortened(vm, evaluate(vm, clause.iter), clause.iter)
        loop, outer = Loop(clause, vm.heap.clock), vm.loops
        loop.is_counted = index == 0 and self.is_counted
        if isinstance(content, Many):
            self.is_exact = False
            vm.summarised_loops += 1
            self.varies = self.varies and (content.varies or content.element in (SIZE, COUNTER))
            passes = 2 if vm.steps > 0 and len(outer) < MAX_REPEATED_NESTING else 1
            content = tuple(_fresh(vm, content.element) for _ in range(passes))
        vm.loops = (*outer, loop)
        try:
            for element in content:
                loop.born = vm.heap.tick()
                assign(vm, clause.target, element)
                self.filter(index, 0)
                loop.iteration += 1
        finally:
            vm.loops = outer
        return NONE

    def filter(self, index: int, position: int) -> Value:
        vm, tests = self.vm, self.node.generators[index].ifs
        if position == len(tests):
            return self.clause(index + 1)
        truth = conditions.test(vm, tests[position])
        if truth is TRUE:
            return self.filter(index, position + 1)
        if truth is not FALSE:
            self.is_exact = self.varies = False
            known = len(self.results)

            def kept() -> Value:
                conditions.narrow(vm, tests[position], True)
                return self.filter(index, position + 1)

            conditions.choose(vm, truth, kept, lambda: NONE)
            if truth is UNDECIDED:
                self.results[known:] = [(UNKNOWN, UNKNOWN)]
        return NONE


def comprehension(vm: Machine, node: Comprehension) -> Value:
    frame = vm.frame
    frame.may_exit = True
    first = node.generators[0].iter
    iterable = evaluate(vm, first)
    content = _shortened(vm, iterable, first)
    outer = frame.scope
    frame.scope = Scope(vm.heap.clock, outer.source, outer.parent if outer.is_class else outer, outer.prefix)
    collector = _Collector(vm, node)
    collector.is_counted = iterable.instance_of("builtins.range") is TRUE
    alternative = vm.alternative
    try:
        collector.clause(0, content)
    finally:
        frame.scope, vm.alternative = outer, alternative
    values = [value for _, value in collector.results]
    if isinstance(node, ast.DictComp):
        entries = Entries({})
        for key, value in collector.results:
            entries = with_entry(vm, entries, key, value, node.key)
        return vm.new_dict(entries if collector.is_exact else Entries({}, vm.any_of(values)))
    kind = {ast.ListComp: "list", ast.SetComp: "set"}.get(type(node), "iterator")
    if collector.is_exact:
        return vm.sequence(kind, values)
    result, length = vm.many(kind, vm.any_of(values), collector.varies), iterable.length()
    is_one_each = kind == "list" and len(node.generators) == 1 and not node.generators[0].ifs
    if is_one_each and type(length) is Const and isinstance(result.content, Many):
        result.counted = (result.content, length.value)
    return result


RUNNERS.update(dict.fromkeys((ast.For, ast.AsyncFor, ast.While), run_loop))
EVALUATORS.update(dict.fromkeys((ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp), comprehension))
