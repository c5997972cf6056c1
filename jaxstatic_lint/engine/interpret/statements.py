"""Running `if` and the simple statements."""

from __future__ import annotations

import ast
from functools import partial

from jaxstatic_lint.engine.interpret import conditions, names
from jaxstatic_lint.engine.interpret.assignment import assign
from jaxstatic_lint.engine.interpret.conditions import branch
from jaxstatic_lint.engine.interpret.evaluation import RUNNERS, evaluate, run_block
from jaxstatic_lint.engine.interpret.frames import JUMP, RETURN, Exit
from jaxstatic_lint.engine.interpret.guards import mark_reachable, takes_every_way, ways_past_an_exit
from jaxstatic_lint.engine.interpret.machine import Machine
from jaxstatic_lint.engine.interpret.methods import without_key
from jaxstatic_lint.engine.values.base import BOTH_WAYS, FALSE, NONE, TRUE, UNKNOWN
from jaxstatic_lint.engine.values.containers import CONTENT, Dict, Many, Seq
from jaxstatic_lint.engine.values.paths import Raised


def _expression(vm: Machine, node: ast.Expr) -> None:
    evaluate(vm, node.value)


def _return(vm: Machine, node: ast.Return) -> Exit:
    value = NONE if node.value is None else evaluate(vm, node.value)
    frame = vm.frame
    if frame.contract is not None and frame.yields is None:
        value = frame.contract.returned(value, node)
    frame.returns.append((value, vm.alternative is not frame.alternative))
    vm.last_return = (frame, node)
    return RETURN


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
        had_guessed, returned = frame.has_guessed, len(frame.returns)
        frame.has_guessed = had_guessed or (truth is BOTH_WAYS and not _is_periodic(node))
        is_every_way = truth is not BOTH_WAYS and takes_every_way(vm, node)
        meant = (0, 1) if is_every_way else ways_past_an_exit(node)
        tested = partial(mark_reachable, vm, node, is_every_way)
        leaving = branch(vm, truth, [partial(side, True), partial(side, False)], tested, meant)
        if len(frame.returns) == returned and type(node.body[-1]) is not ast.Continue:
            frame.has_guessed = had_guessed
    if not could_exit and not node.orelse and all(type(inner) in (ast.Expr, ast.Pass) for inner in node.body):
        frame.may_exit = False
    return leaving


def _is_periodic(node: ast.If) -> bool:
    """As in `if step % every == 0:`, which a loop is written to reach."""
    left = getattr(node.test, "left", None)
    is_remainder = type(left) is ast.BinOp and type(left.op) is ast.Mod
    return is_remainder and not node.orelse and type(getattr(node.test, "ops", [None])[0]) is ast.Eq


def _assert(vm: Machine, node: ast.Assert) -> None:
    truth = conditions.test(vm, node.test)
    if truth is FALSE and type(node.test) is ast.Constant:
        raise Raised(("AssertionError",))
    if truth is FALSE:
        # It fails before anything further could, unless the analysis is wrong about it.
        vm.stop_proving()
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
            owner, key = evaluate(vm, target.value), evaluate(vm, target.slice)
            if type(owner) is Dict:
                vm.heap.write(owner, CONTENT, without_key(vm, owner.entries, key))
            elif type(owner) is Seq:
                vm.heap.write(owner, CONTENT, Many(UNKNOWN))
        elif type(target) is ast.Attribute:
            assign(vm, target, UNKNOWN)


RUNNERS.update(
    {
        ast.Expr: _expression,
        ast.Return: _return,
        ast.If: _if,
        ast.Assert: _assert,
        ast.Break: _jump,
        ast.Continue: _jump,
        ast.Delete: _delete,
        ast.Global: names.redirect,
        ast.Nonlocal: names.redirect,
        ast.Import: lambda vm, node: vm.modules.run_import(vm, node),
        ast.ImportFrom: lambda vm, node: vm.modules.run_import_from(vm, node),
    }
)
