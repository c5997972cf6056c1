"""What each name holds while a transform is active, for the editor's hover and hints."""

from __future__ import annotations

import ast

from jaxstatic_lint.engine import UNKNOWN, Const, Seq, Static, Union, Unknown, Value
from jaxstatic_lint.findings import Fact, Position, Span, State
from jaxstatic_lint.libraries.jax.jit import Jit
from jaxstatic_lint.rules.wording import origin, quoted, shown
from jaxstatic_lint.syntax.source import Source
from jaxstatic_lint.tracing.annotations import NUMERIC
from jaxstatic_lint.tracing.arrays import Array
from jaxstatic_lint.tracing.context import Machine
from jaxstatic_lint.tracing.provenance import Trace
from jaxstatic_lint.tracing.refs import Ref


class FactRecorder:
    def __init__(self) -> None:
        self._seen: dict[tuple[ast.AST, State, str], tuple[Source, str, bool]] = {}
        #: Static arguments of unknown content, so that their uses are described as their parameter is.
        self._marked: dict[Value, tuple[State, str]] = {}

    def observe(self, vm: Machine, node: ast.AST, name: str, value: Value) -> None:
        traces = vm.context.traces
        if not traces or vm.entry.fragile or type(node) not in (ast.Name, ast.arg):
            return
        trace: Trace = traces[-1]
        is_parameter = type(node) is ast.arg and vm.frame.function is trace.function
        for option in value.options if type(value) is Union else (value,):
            if described := _describe(option, name, trace, is_parameter) or self._marked.get(option):
                if is_parameter and isinstance(option, Unknown) and option not in (UNKNOWN, NUMERIC):
                    self._marked[option] = described
                self._seen.setdefault((node, *described), (vm.frame.scope.source, name, is_parameter))

    def facts(self) -> list[Fact]:
        found = []
        for (node, state, reason), (source, name, is_parameter) in self._seen.items():
            span = source.span(node)
            end = Position(span.start.row, span.start.column + len(name))
            found.append(
                Fact(Span(span.filename, span.start, end, span.cell), name, state, reason, is_parameter)
            )
        return found


def _describe(value: Value, name: str, trace: Trace, is_parameter: bool) -> tuple[State, str] | None:
    if isinstance(value, Ref):
        return "ref", origin(value.root) if value.root else "it was made by `jax.new_ref`"
    if isinstance(value, Array):
        roots = value.roots or value.tangents
        if not roots:
            return (
                "static",
                f"it is a concrete {'NumPy' if value.is_numpy else 'JAX'} array from outside the trace",
            )
        return ("traced", origin(roots[0])) if value.trace is not None and value.trace.live else None
    if type(value) is Seq and value.members():
        parts = [
            _describe(member, name, trace, is_parameter)
            for member in value.members()
            if type(member) is not Seq
        ]
        traced = next((part for part in parts if part and part[0] != "static"), None)
        if traced or not parts or None in parts:
            return traced
    elif not is_parameter and type(value) not in (Const, Static):
        return None
    jitted = trace.transformed
    if is_parameter and isinstance(jitted, Jit) and name in jitted.marking.parameters():
        return "static", f"{quoted(name)} is marked static in `{shown(trace.name)}`"
    if type(value) is Unknown or (is_parameter and type(value) not in (Const, Static, Seq)):
        return None
    if is_parameter:
        return (
            "static",
            f"`{shown(trace.name)}` leaves it alone: it is a default, a bound value or an untraced argument",
        )
    return "static", "it is a plain Python value, known while tracing"
