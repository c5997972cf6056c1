"""From a node to the function that runs it. Each kind of syntax registers itself here."""

from __future__ import annotations

import ast
from collections.abc import Callable
from typing import Any

from jaxstatic_lint.engine.interpret.frames import Exit
from jaxstatic_lint.engine.interpret.machine import Machine
from jaxstatic_lint.engine.values.base import UNKNOWN, Value

EVALUATORS: dict[type, Callable[[Machine, Any], Value]] = dict.fromkeys(
    # For syntax that is newer than this package.
    ast.expr.__subclasses__(),
    lambda vm, node: UNKNOWN,
)
RUNNERS: dict[type, Callable[[Machine, Any], Exit | None]] = {}


def evaluate(vm: Machine, node: ast.expr) -> Value:
    return EVALUATORS[type(node)](vm, node)


def run_block(vm: Machine, body: list[ast.stmt]) -> Exit | None:
    frame = vm.frame
    for statement in body:
        if type(statement) is ast.Expr and type(statement.value) is ast.Constant:
            # A docstring must not bring the end of the budget nearer.
            continue
        vm.steps -= 1
        if vm.steps <= 0:
            vm.draw_on_reserve()
        frame.statement = statement
        runner = RUNNERS.get(type(statement))
        if runner is not None and (leaving := runner(vm, statement)) is not None:
            return leaving
    return None
