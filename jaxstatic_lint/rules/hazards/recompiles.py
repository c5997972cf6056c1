"""JXS601: a loop compiles again on each iteration."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from jaxstatic_lint.rules.drafts import Draft, Surroundings, rule
from jaxstatic_lint.rules.wording import is_test, named, parameter
from jaxstatic_lint.syntax import assignments
from jaxstatic_lint.syntax.outline import called_name
from jaxstatic_lint.tracing.events import Recompiled

_INDEXING = ("take", "index_in_dim", "slice_in_dim", "dynamic_index_in_dim")


def _needs_own_program(event: Recompiled) -> bool:
    """Each iteration has its own options for `jit`, or builds a function for its own part of the data."""
    loop, transformed, function = event.loop, event.transformed, event.transformed.source_function
    inside = set(ast.walk(loop))
    applied = transformed.applied.node
    if isinstance(applied, ast.Call) and applied in inside:
        options = {name for keyword in applied.keywords for name in assignments.read_by(keyword.value)}
        computed = (
            assignments.reached_from(loop.iter, ast.Module([loop], [])) if isinstance(loop, ast.For) else ()
        )
        if not options.isdisjoint(computed):
            return True
    if function is None or function.node not in inside or event.call.node not in inside:
        return False
    # A loop that feeds each result into the next call is a training loop, whatever else it closes over.
    if assignments.feeds(event.call.node, event.call.node, loop) or assignments.feeds(
        event.call.node, function.node, loop
    ):
        return False
    targets = assignments.written_by(loop) - {parameter.name for parameter in function.declared.parameters}
    return any(not targets.isdisjoint(assignments.read_by(index)) for index in _indices_in(function.node))


def _indices_in(function: ast.AST) -> Iterator[ast.expr]:
    for node in ast.walk(function):
        if isinstance(node, ast.Subscript):
            yield node.slice
        elif isinstance(node, ast.Call) and called_name(node) in _INDEXING:
            yield from (*node.args[1:], *(keyword.value for keyword in node.keywords))


@rule("JXS601", Recompiled)
def check(event: Recompiled, surroundings: Surroundings) -> Draft | None:
    if is_test(event.site) or (event.slot is None and _needs_own_program(event)):
        return None
    function = named(event.transformed.source_function)
    if event.slot is None:
        message = f"{function} is a new function on each iteration, so it is compiled each time"
        advice = "apply `jit` once, outside the loop, and pass what changes as arguments"
        draft = Draft(event.site, message, "never finds a cached trace", advice)
    else:
        name = parameter(event.parameter, event.slot)
        message = f"static argument {name} changes on each iteration, so {function} is compiled each time"
        advice = f"make {name} a dynamic argument, or pad to a few fixed sizes if it sets a shape"
        draft = Draft(event.site, message, "a new value each time", advice)
    draft.raising, draft.subject = [event.call], event.parameter
    return draft
