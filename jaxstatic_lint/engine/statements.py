"""Running statements."""

from __future__ import annotations

import ast
from collections.abc import Callable
from functools import partial
from typing import Any

from jaxstatic_lint.engine import (
    conditions,
    definitions,
    expressions,
    handlers,
    loops,
    names,
    operators,
    patterns,
)
from jaxstatic_lint.engine.attributes import get_attribute, set_attribute
from jaxstatic_lint.engine.containers import CONTENT, Dict, Many, Seq
from jaxstatic_lint.engine.machine import JUMP, RETURN, Exit, Machine
from jaxstatic_lint.engine.methods import without_key
from jaxstatic_lint.engine.paths import Raised
from jaxstatic_lint.engine.subscripts import content_of, get_item, set_item
from jaxstatic_lint.engine.values import DOUBT, FALSE, NONE, TRUE, UNKNOWN, Truth, Value


def run_block(vm: Machine, body: list[ast.stmt]) -> Exit | None:
    frame = vm.frame
    for statement in body:
        vm.steps -= 1
        frame.statement = statement
        runner = _RUNNERS.get(type(statement))
        if runner is not None and (leaving := runner(vm, statement)) is not None:
            return leaving
    return None


def assign(vm: Machine, target: ast.expr, value: Value) -> None:
    if type(target) is ast.Name:
        names.store(vm, target.id, value, target)
    elif type(target) is ast.Attribute:
        set_attribute(vm, expressions.evaluate(vm, target.value), target.attr, value, target)
    elif type(target) is ast.Subscript:
        set_item(
            vm, expressions.evaluate(vm, target.value), expressions.evaluate(vm, target.slice), value, target
        )
    elif isinstance(target, ast.Tuple | ast.List):
        _unpack(vm, target, value)


def _unpack(vm: Machine, target: ast.Tuple | ast.List, value: Value) -> None:
    parts = target.elts
    star = next((index for index, part in enumerate(parts) if type(part) is ast.Starred), None)
    content = content_of(vm, value, target, len(parts) if star is None else None)
    values: list[Value]
    if not isinstance(content, Many) and star is None and len(content) == len(parts):
        values = list(content)
    elif not isinstance(content, Many) and star is not None and len(content) >= len(parts) - 1:
        end = len(content) - (len(parts) - star - 1)
        values = [*content[:star], vm.sequence("list", content[star:end]), *content[end:]]
    else:
        many = content if isinstance(content, Many) else Many(UNKNOWN)
        values = [
            Seq(vm.heap.clock, "list", many) if i == star else many.element.another()
            for i in range(len(parts))
        ]
    for part, item in zip(parts, values, strict=True):
        assign(vm, part.value if type(part) is ast.Starred else part, item)


def _assign(vm: Machine, node: ast.Assign) -> None:
    value = expressions.evaluate(vm, node.value)
    for target in node.targets:
        assign(vm, target, value)


def _annotated_assign(vm: Machine, node: ast.AnnAssign) -> None:
    if node.value is not None:
        assign(vm, node.target, expressions.evaluate(vm, node.value))


def _augmented_assign(vm: Machine, node: ast.AugAssign) -> None:
    target = node.target

    def combined(old: Value) -> Value:
        operand = expressions.evaluate(vm, node.value)
        if type(old) is Seq and old.kind == "list" and type(node.op) is ast.Add:
            vm.heap.write(
                old, CONTENT, operators.concatenated(vm, old.content, content_of(vm, operand, node))
            )
            return old
        return operators.binary(vm, node.op, old, operand, node)

    if type(target) is ast.Attribute:
        owner = expressions.evaluate(vm, target.value)
        set_attribute(vm, owner, target.attr, combined(get_attribute(vm, owner, target.attr, target)), target)
    elif type(target) is ast.Subscript:
        owner, key = expressions.evaluate(vm, target.value), expressions.evaluate(vm, target.slice)
        set_item(vm, owner, key, combined(get_item(vm, owner, key, target)), target)
    else:
        assign(vm, target, combined(expressions.evaluate(vm, target)))


def _expression(vm: Machine, node: ast.Expr) -> None:
    if type(node.value) is not ast.Constant:
        expressions.evaluate(vm, node.value)


def _return(vm: Machine, node: ast.Return) -> Exit:
    value = NONE if node.value is None else expressions.evaluate(vm, node.value)
    frame = vm.frame
    frame.returns.append((value, vm.side is not frame.side))
    vm.last_return = (frame, node)
    return RETURN


def branch(vm: Machine, truth: Truth, blocks: list[Callable[[], Exit | None]]) -> Exit | None:
    """Run alternative blocks; the path goes on if any of them does."""
    outcomes = vm.explore(blocks, truth is DOUBT)
    return None if None in outcomes else JUMP if JUMP in outcomes else RETURN


def _if(vm: Machine, node: ast.If) -> Exit | None:
    truth = conditions.test(vm, node.test)
    frame = vm.frame
    could_exit, frame.may_exit = frame.may_exit, True

    def side(outcome: bool) -> Exit | None:
        conditions.narrow(vm, node.test, outcome)
        body = node.body if outcome else node.orelse
        # A branch that ends by raising is meant to fail.
        return run_block(vm, body[-1:] if body and type(body[-1]) is ast.Raise and not vm.catching else body)

    if truth is TRUE or truth is FALSE:
        if type(node.test) is ast.Compare:
            conditions.narrow(vm, node.test, truth is TRUE)
        leaving = run_block(vm, node.body if truth is TRUE else node.orelse)
    else:
        leaving = branch(vm, truth, [partial(side, True), partial(side, False)])
    if not could_exit and not node.orelse and all(type(inner) in (ast.Expr, ast.Pass) for inner in node.body):
        frame.may_exit = False
    return leaving


def _assert(vm: Machine, node: ast.Assert) -> None:
    truth = conditions.test(vm, node.test)
    if truth is FALSE and type(node.test) is ast.Constant:
        raise Raised(("AssertionError",))
    if truth is FALSE:
        # It fails before anything further could, unless the analysis is wrong about it.
        vm.doubt()
    elif truth is not TRUE:
        conditions.narrow(vm, node.test, True)


def _jump(vm: Machine, node: ast.Break | ast.Continue) -> Exit | None:
    frame = vm.frame
    if not frame.loops:
        return None
    loop = frame.loops[-1]
    (loop.breaks if type(node) is ast.Break else loop.continues).append(dict(frame.scope.cells))
    return JUMP


def _delete(vm: Machine, node: ast.Delete) -> None:
    for target in node.targets:
        if type(target) is ast.Subscript:
            owner, key = expressions.evaluate(vm, target.value), expressions.evaluate(vm, target.slice)
            if type(owner) is Dict:
                vm.heap.write(owner, CONTENT, without_key(vm, owner.entries, key))
            elif type(owner) is Seq:
                vm.heap.write(owner, CONTENT, Many(UNKNOWN))
        elif type(target) is ast.Attribute:
            assign(vm, target, UNKNOWN)


_RUNNERS: dict[type, Callable[[Machine, Any], Exit | None]] = {
    ast.Assign: _assign,
    ast.AnnAssign: _annotated_assign,
    ast.AugAssign: _augmented_assign,
    ast.Expr: _expression,
    ast.Return: _return,
    ast.If: _if,
    ast.Assert: _assert,
    ast.Break: _jump,
    ast.Continue: _jump,
    ast.Delete: _delete,
    ast.Match: lambda vm, node: patterns.run_match(vm, node),
    ast.Global: names.redirect,
    ast.Nonlocal: names.redirect,
    ast.Import: lambda vm, node: vm.modules.run_import(vm, node),
    ast.ImportFrom: lambda vm, node: vm.modules.run_import_from(vm, node),
    ast.Raise: lambda vm, node: handlers.run_raise(vm, node),
    ast.ClassDef: lambda vm, node: definitions.define_class(vm, node),
    **dict.fromkeys(
        (ast.FunctionDef, ast.AsyncFunctionDef), lambda vm, node: definitions.define_function(vm, node)
    ),
    **dict.fromkeys((ast.For, ast.AsyncFor, ast.While), lambda vm, node: loops.run_loop(vm, node)),
    **dict.fromkeys((ast.Try, ast.TryStar), lambda vm, node: handlers.run_try(vm, node)),
    **dict.fromkeys((ast.With, ast.AsyncWith), lambda vm, node: handlers.run_with(vm, node)),
}
