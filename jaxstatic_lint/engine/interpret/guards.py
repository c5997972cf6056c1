"""Which values an early exit may protect from the code below it."""

from __future__ import annotations

import ast

from jaxstatic_lint.engine.interpret import names
from jaxstatic_lint.engine.interpret.machine import Machine
from jaxstatic_lint.engine.values.base import Value
from jaxstatic_lint.engine.values.objects import External, Function, held_by
from jaxstatic_lint.syntax import outline


def guarded_by(vm: Machine, statement: ast.If) -> tuple[Value, ...] | None:
    """What the test reads, directly or through earlier assignments; None if it may be about anything.

    That is so if it asks a library about the context, or if the branch does the function's work another way.
    """
    frame = vm.frame
    read = outline.feeding(statement.test, frame.function.node if frame.function else frame.scope.source.tree)
    values = [names.named_by(vm, part, frame.scope) for part in read]
    if any(type(value) is Function or _asks_about_context(vm, value) for value in values):
        return None
    calls = (part for part in ast.walk(statement) if isinstance(part, ast.Call))
    if any(_asks_about_context(vm, names.named_by(vm, call.func, frame.scope)) for call in calls):
        return None
    return tuple(held for value in values for held in held_by(value))


def _asks_about_context(vm: Machine, value: Value) -> bool:
    return type(value) is External and vm.library.depends_on_context(value.name)
