"""`raise`, `try` and `with`: which exceptions the program expects."""

from __future__ import annotations

import ast
from collections.abc import Callable
from functools import partial

from jaxstatic_lint.engine import expressions, names, statements
from jaxstatic_lint.engine.arguments import Args
from jaxstatic_lint.engine.containers import Seq
from jaxstatic_lint.engine.machine import Exit, Machine
from jaxstatic_lint.engine.objects import Class, External, Instance
from jaxstatic_lint.engine.paths import ANY_EXCEPTION, Raised, catches
from jaxstatic_lint.engine.values import DOUBT, UNKNOWN, Value

_IMPORT_ERRORS = frozenset({"ImportError", "ModuleNotFoundError"})
_EVERYTHING = frozenset({ANY_EXCEPTION})


def exception_names(value: Value) -> frozenset[str]:
    """The classes that a handler names. One that cannot be told may catch anything."""
    if type(value) is Seq and value.items is not None:
        return frozenset().union(*map(exception_names, value.items))
    if type(value) is Class:
        return frozenset({value.name})
    if type(value) is External and value.name != "builtins.BaseException":
        return frozenset({value.name.rpartition(".")[2]})
    return _EVERYTHING


def called_name(node: ast.expr | None) -> str:
    node = node.func if isinstance(node, ast.Call) else node
    return node.id if isinstance(node, ast.Name) else node.attr if isinstance(node, ast.Attribute) else ""


def run_raise(vm: Machine, node: ast.Raise) -> None:
    name = called_name(node.exc)
    raise Raised((name,) if name[:1].isupper() else ())


def _only_passes_on(handler: ast.ExceptHandler) -> bool:
    last = handler.body[-1]
    leaves_otherwise = any(isinstance(inner, ast.If | ast.Try) for inner in handler.body)
    return isinstance(last, ast.Raise) and last.exc is None and not leaves_otherwise


def run_try(vm: Machine, node: ast.Try | ast.TryStar) -> Exit | None:
    vm.frame.may_exit = True
    handled = [
        (exception_names(expressions.evaluate(vm, handler.type)) if handler.type else _EVERYTHING, handler)
        for handler in node.handlers
        if not _only_passes_on(handler)
    ]
    try:
        leaving = _run_guarded(vm, node, handled)
    except Raised:
        if statements.run_block(vm, node.finalbody) is None:
            raise
        leaving = None
    return statements.run_block(vm, node.finalbody) or leaving


def _run_guarded(
    vm: Machine, node: ast.Try | ast.TryStar, handled: list[tuple[frozenset[str], ast.ExceptHandler]]
) -> Exit | None:
    def recover(handler: ast.ExceptHandler) -> Exit | None:
        if handler.name:
            names.store(vm, handler.name, UNKNOWN, handler)
        return statements.run_block(vm, handler.body)

    outer, side, seen = vm.catching, vm.side, len(vm.events)
    vm.catching = (*outer, *(caught for caught, _ in handled))
    try:
        leaving = statements.run_block(vm, node.body)
    except Raised as error:
        vm.catching, vm.side = outer, side
        for caught, handler in handled:
            if catches(caught, error.names) or not error.names:
                return recover(handler)
        raise
    finally:
        vm.catching = outer
    if leaving is not None:
        if any(not caught <= _IMPORT_ERRORS for caught, _ in handled) and vm.frame.returns:
            # Code that cannot be seen may raise, and then a handler decides what is returned.
            vm.frame.returns.append((UNKNOWN, True))
        return leaving
    is_import = all(isinstance(inner, ast.Import | ast.ImportFrom | ast.Assign) for inner in node.body)
    is_import = is_import and isinstance(node.body[0], ast.Import | ast.ImportFrom)
    is_probe = any(isinstance(inner, ast.Call) for part in node.body for inner in ast.walk(part))
    may_run = [] if is_import else [handler for caught, handler in handled if not caught <= _IMPORT_ERRORS]
    if not may_run or (not is_probe and len(vm.events) == seen):
        return statements.run_block(vm, node.orelse)
    blocks: list[Callable[[], Exit | None]] = [partial(statements.run_block, vm, node.orelse)]
    return statements.branch(vm, DOUBT, blocks + [partial(recover, handler) for handler in may_run])


def _expected_by(vm: Machine, expression: ast.expr, manager: Value) -> frozenset[str] | None:
    name = called_name(expression)
    if "raises" in name.lower() or "expect" in name.lower() or name == "suppress":
        if name != "suppress" or not isinstance(expression, ast.Call):
            return _EVERYTHING
        return frozenset().union(*(exception_names(expressions.evaluate(vm, arg)) for arg in expression.args))
    exit_method = manager.cls.find("__exit__") if type(manager) is Instance else None
    body = getattr(exit_method, "node", None)
    if body is not None and any(isinstance(inner, ast.Return) and inner.value for inner in ast.walk(body)):
        return _EVERYTHING
    return None


def run_with(vm: Machine, node: ast.With | ast.AsyncWith) -> Exit | None:
    context, outer, side = vm.context, vm.catching, vm.side
    try:
        for item in node.items:
            manager = expressions.evaluate(vm, item.context_expr)
            if expected := _expected_by(vm, item.context_expr, manager):
                vm.catching = (*vm.catching, expected)
            if type(manager) is Instance and (enter := manager.method("__enter__")):
                entered = vm.blurring(partial(enter.call, vm, Args(item.context_expr, [])))
            else:
                entered = manager.enter(vm)
            if item.optional_vars is not None:
                statements.assign(vm, item.optional_vars, entered)
        return statements.run_block(vm, node.body)
    except Raised as error:
        if not any(catches(expected, error.names) for expected in vm.catching[len(outer) :]):
            raise
        vm.side = side
        return None
    finally:
        vm.context, vm.catching = context, outer
