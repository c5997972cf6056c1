"""Why a value, or its shape, is not known: the place where that began, handed on from name to name."""

from __future__ import annotations

import ast
import os

from jaxstatic_lint.engine import AssumedCall, Frame, Gap, Scope, Site, Value, names
from jaxstatic_lint.rules.installed import deepest_own
from jaxstatic_lint.rules.wording import named, quoted, shown, written
from jaxstatic_lint.tracing.context import Machine
from jaxstatic_lint.tracing.values.arrays import Array

_GAPS = {
    "budget": "the budget of steps ran out before {}",
    "depth": "calls are nested too deeply at {}",
    "recursion": "{} recurses on a value that is not known",
    "arguments": "the arguments do not fit the parameters of {}",
    "dynamic code": "{} chooses code that only a run can tell",
    "unknown callee": "the analysis cannot see into {}",
}


class Doubts:
    """Each method is told of a value that is not fully known, and says why."""

    def __init__(self) -> None:
        self._of_variables: dict[tuple[Scope | None, str], str] = {}
        #: For each call, its last statement that read such values, with the doubt of each.
        self._read: dict[Scope, tuple[ast.AST | None, dict[object, str]]] = {}

    def read(self, vm: Machine, node: ast.AST, name: str, value: Value) -> str:
        frame = vm.frame
        if type(node) is ast.Name:
            doubt = self._of_variables.get((names.holder(frame.scope, name), name))
        else:
            doubt = next(reversed(self._read_by(frame).values()), None)
        doubt = doubt or f"the analysis did not see all that is stored in {quoted(name)}"
        self._read_by(frame)[_identity(value)] = doubt
        if type(frame.statement) is ast.Return and frame.parent is not None:
            self._read_by(frame.parent)[_identity(value)] = doubt
        return doubt

    def assigned(self, vm: Machine, node: ast.AST, name: str, value: Value) -> str:
        frame, read = vm.frame, self._read_by(vm.frame)
        gap = vm.gaps[-1] if vm.gaps and vm.gaps[-1].entry is vm.entry else None
        own = gap and deepest_own(gap.site, vm.root.source)
        if gap and own and own.statement is frame.statement:
            doubt = _of_gap(gap, own)
        else:
            doubt = read.get(_identity(value)) or next(reversed(read.values()), "") or _of_line(vm.site(node))
        if type(node) is ast.Name:
            self._of_variables[names.holder(frame.scope, name), name] = doubt
        return doubt

    def passed(self, vm: Machine, name: str, value: Value) -> str:
        frame, call = vm.frame, vm.frame.call
        doubt = frame.parent and self._read_by(frame.parent).get(_identity(value))
        if not doubt and call is not None and vm.entry.is_program and type(call.node) is not AssumedCall:
            own = deepest_own(call, vm.root.source) or call
            doubt = f"the analysis cannot tell what {quoted(name)} is given at {_place(own)}"
        doubt = doubt or f"no script in the project is seen to call {named(frame.function)}"
        self._of_variables[frame.scope, name] = doubt
        return doubt

    def _read_by(self, frame: Frame) -> dict[object, str]:
        """In the statement that it is running."""
        if frame.scope not in self._read or self._read[frame.scope][0] is not frame.statement:
            self._read[frame.scope] = frame.statement, {}
        return self._read[frame.scope][1]


def _identity(value: Value) -> object:
    return value.identity if isinstance(value, Array) else value


def _of_gap(gap: Gap, own: Site) -> str:
    callee = written(own, own.node.func) if isinstance(own.node, ast.Call) else "a call"
    subject = quoted(shown(gap.subject)) if gap.subject and own is gap.site else callee
    return f"{_GAPS[gap.reason].format(subject)} ({_place(own)})"


def _of_line(site: Site) -> str:
    source = getattr(site.statement, "value", None) or getattr(site.statement, "iter", None)
    what = written(site, source) if isinstance(source, ast.expr) else "this statement"
    return f"the analysis cannot tell what {what} gives ({_place(site)})"


def _place(site: Site) -> str:
    span = site.source.span(site.node)
    cell = "" if span.cell is None else f":cell {span.cell}"
    return f"{os.path.basename(span.filename)}{cell}:{span.start.row}"
