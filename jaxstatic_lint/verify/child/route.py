"""Whether a line is running as the finding predicts. Only then does its success refute the finding."""

from __future__ import annotations

import ast
from collections.abc import Collection
from itertools import pairwise
from types import FrameType

from .frames import users_stack, values_in
from .places import Comprehension, Spot, Target, start_of, walk_scope
from .tracers import is_tracing, tracers_in


def detour(target: Target, frame: FrameType, have_run: Collection[Spot]) -> str | None:
    """How the way to `frame`, which is at the fault, differs from the predicted one; None if it does not."""
    needs_trace = target.rule.needs_trace
    if needs_trace and not is_tracing():
        return "eagerly, outside any transform"
    callers = list(users_stack(frame))
    if target.function and needs_trace:
        name = getattr(target.function, "name", "lambda")
        entered = [f for f in callers if target.entry.file.defines(target.function, f.f_code)]
        if not entered:
            return f"outside `{name}`"
        for parameter in sorted(target.traced):
            if not any(tracers_in(caller.f_locals.get(parameter)) for caller in entered):
                return f"while `{parameter}` of `{name}` was not traced"
    for step in target.steps:
        is_active = any(step.holds(f) or step.file.defines(step.defined, f.f_code) for f in callers)
        must_be_active = step in target.calls or (needs_trace and step.defined is not None)
        if not is_active and (must_be_active or step not in have_run):
            return f"without passing {step}"
    if not is_surely_evaluated(target.fault):
        return "in a statement that may have skipped the expression"
    if not sees_tracer(target.fault, frame) and _follows_a_choice(target, callers):
        return "with other values, after a branch that may have gone the other way"
    return None


def sees_tracer(spot: Spot, frame: FrameType) -> bool:
    return any(tracers_in(value) for value in values_in(spot.node, frame))


def is_surely_evaluated(spot: Spot) -> bool:
    """Whether the node has been evaluated once its statement has run."""
    for child, parent in pairwise(spot.within_statement):
        if isinstance(parent, ast.BoolOp) and child is not parent.values[0]:
            return False
        if isinstance(parent, ast.IfExp | ast.Assert) and child is not parent.test:
            return False
        if isinstance(parent, Comprehension) or (isinstance(parent, ast.Compare) and len(parent.ops) > 1):
            return False
    rivals = ast.Lambda if isinstance(spot.scope, ast.Lambda) else ast.stmt
    if sum(isinstance(node, rivals) and start_of(node)[0] in spot.rows for node in spot.file.nodes) > 1:
        return False
    return not any(isinstance(node, ast.BoolOp | ast.IfExp) for node in _expression_parts(spot))


def _expression_parts(spot: Spot) -> list[ast.AST]:
    return [] if isinstance(spot.node, ast.stmt) else list(walk_scope(spot.node))


def _follows_a_choice(target: Target, callers: list[FrameType]) -> bool:
    """Whether a function on the way could have picked another value before it got here."""
    for spot in (target.fault, *target.calls):
        around = set(spot.file.ancestors(spot.node))
        body = spot.scope.body if isinstance(spot.scope.body, list) else [spot.scope.body]
        for node in (part for statement in body for part in walk_scope(statement)):
            if _is_choice(node, node in around) and start_of(node)[0] < spot.rows.stop:
                return True
    return len(callers) > 1 and not target.steps and not target.function


def _is_choice(node: ast.AST, encloses: bool) -> bool:
    if isinstance(node, ast.IfExp | ast.BoolOp):
        return not encloses
    if isinstance(node, ast.For | ast.While) or (
        isinstance(node, ast.If | ast.Try | ast.Match) and not encloses
    ):
        return any(isinstance(getattr(part, "ctx", None), ast.Store) for part in walk_scope(node))
    return False
