"""`raise`, `try` and `with`: which exceptions the program expects."""

from __future__ import annotations

import ast
from collections.abc import Callable
from functools import partial

from jaxstatic_lint.engine.interpret import names
from jaxstatic_lint.engine.interpret.assignment import assign
from jaxstatic_lint.engine.interpret.conditions import branch
from jaxstatic_lint.engine.interpret.evaluation import RUNNERS, evaluate, run_block
from jaxstatic_lint.engine.interpret.frames import Exit
from jaxstatic_lint.engine.interpret.machine import Machine
from jaxstatic_lint.engine.values.arguments import Args
from jaxstatic_lint.engine.values.base import UNDECIDED, UNKNOWN, Value
from jaxstatic_lint.engine.values.containers import Seq
from jaxstatic_lint.engine.values.objects import Class, External, Function, Instance
from jaxstatic_lint.engine.values.paths import ANY_EXCEPTION, Raised, catches
from jaxstatic_lint.syntax import outline
from jaxstatic_lint.syntax.walking import about_nodes, branches

_IMPORT_ERRORS = frozenset({"ImportError", "ModuleNotFoundError"})
EVERYTHING = frozenset({ANY_EXCEPTION})


def exception_names(value: Value) -> frozenset[str]:
    """The classes that a handler names. One that cannot be told may catch anything."""
    if type(value) is Seq and value.items is not None:
        return frozenset().union(*map(exception_names, value.items))
    if type(value) is Class:
        return frozenset({value.name})
    if type(value) is External and value.name != "builtins.BaseException":
        return frozenset({value.name.rpartition(".")[2]})
    return EVERYTHING


def run_raise(vm: Machine, node: ast.Raise) -> None:
    written = node.exc.func if isinstance(node.exc, ast.Call) else node.exc
    kind = UNKNOWN if written is None else names.named_by(vm, written, vm.frame.scope)
    if type(kind) is Class:
        external = sorted(name.rpartition(".")[2] for name in kind.external)
        raise Raised((*(base.name for base in kind.mro), *external))
    raise Raised((kind.name.rpartition(".")[2],) if type(kind) is External else ())


def _only_passes_on(handler: ast.ExceptHandler) -> bool:
    last = handler.body[-1]
    leaves_otherwise = any(isinstance(inner, ast.If | ast.Try) for inner in handler.body)
    return isinstance(last, ast.Raise) and last.exc is None and not leaves_otherwise


def run_try(vm: Machine, node: ast.Try | ast.TryStar) -> Exit | None:
    vm.frame.may_exit = True
    handled = [
        (exception_names(evaluate(vm, handler.type)) if handler.type else EVERYTHING, handler)
        for handler in node.handlers
        if not _only_passes_on(handler)
    ]
    try:
        leaving = _run_guarded(vm, node, handled)
    except Raised:
        if run_block(vm, node.finalbody) is None:
            raise
        leaving = None
    return run_block(vm, node.finalbody) or leaving


def _run_guarded(
    vm: Machine, node: ast.Try | ast.TryStar, handled: list[tuple[frozenset[str], ast.ExceptHandler]]
) -> Exit | None:
    def recover(handler: ast.ExceptHandler) -> Exit | None:
        if handler.name:
            names.store(vm, handler.name, UNKNOWN, handler)
        return run_block(vm, handler.body)

    outer, alternative, seen = vm.catching, vm.alternative, len(vm.events)
    vm.catching = (*outer, *(caught for caught, _ in handled))
    try:
        leaving = run_block(vm, node.body)
    except Raised as error:
        vm.catching, vm.alternative = outer, alternative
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
    may_run = [] if is_import else [handler for caught, handler in handled if not caught <= _IMPORT_ERRORS]
    if not may_run or (len(vm.events) == seen and not _makes_calls(node)):
        return run_block(vm, node.orelse)
    blocks: list[Callable[[], Exit | None]] = [partial(run_block, vm, node.orelse)]
    return branch(vm, UNDECIDED, blocks + [partial(recover, handler) for handler in may_run])


@about_nodes
def _makes_calls(node: ast.Try | ast.TryStar) -> bool:
    return any(type(inner) is ast.Call for part in node.body for inner in branches(part))


def _may_swallow(manager: Value) -> bool:
    exit_method = manager.cls.find("__exit__") if type(manager) is Instance else None
    parts = outline.statements_in(exit_method.node) if type(exit_method) is Function else ()
    return any(isinstance(part, ast.Return) and part.value for part in parts)


def run_with(vm: Machine, node: ast.With | ast.AsyncWith) -> Exit | None:
    context, outer, alternative = vm.context, vm.catching, vm.alternative
    try:
        for item in node.items:
            manager = evaluate(vm, item.context_expr)
            if _may_swallow(manager):
                vm.catching = (*vm.catching, EVERYTHING)
            if type(manager) is Instance and (enter := manager.method("__enter__")):
                entered = vm.forgetting_writes(partial(enter.call, vm, Args(item.context_expr, [])))
            else:
                entered = manager.enter(vm)
            if item.optional_vars is not None:
                assign(vm, item.optional_vars, entered)
        return run_block(vm, node.body)
    except Raised as error:
        if not any(catches(expected, error.names) for expected in vm.catching[len(outer) :]):
            raise
        vm.alternative = alternative
        return None
    finally:
        vm.context, vm.catching = context, outer


RUNNERS.update(
    {
        ast.Raise: run_raise,
        ast.Try: run_try,
        ast.TryStar: run_try,
        ast.With: run_with,
        ast.AsyncWith: run_with,
    }
)
