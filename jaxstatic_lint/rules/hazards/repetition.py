"""Whether a program runs one random computation again on purpose, going by what it does with the results."""

from __future__ import annotations

import ast

from jaxstatic_lint.engine import Site
from jaxstatic_lint.syntax import assignments, outline
from jaxstatic_lint.syntax.outline import called_name

#: Functions of NumPy, JAX, Chex and the standard library. Those that start with `assert` count too.
_COMPARISONS = ("allclose", "isclose", "array_equal", "array_equiv", "equal", "tree_equal")
_TREE_MAPS = ("map", "tree_map")


def _holder(site: Site) -> ast.AST:
    return site.function.node if site.function else site.source.tree


def _is_within_call(site: Site, name: str) -> bool:
    calls = (part for part in ast.walk(site.statement) if isinstance(part, ast.Call))
    return any(called_name(call) == name and site.node in ast.walk(call) for call in calls)


def is_dropped(site: Site, is_compiled: bool) -> bool:
    """The call is run only to compile it or to wait for it. One that is not compiled may have effects."""
    statement = site.statement
    if isinstance(statement, ast.Assign):
        return assignments.written_by(statement) == {"_"}
    if not isinstance(statement, ast.Expr) or _is_within_call(site, "print"):
        return False
    is_bare = statement.value is site.node and is_compiled
    return is_bare or called_name(statement.value) == "block_until_ready"


def _is_only_shown(site: Site) -> bool:
    return isinstance(site.statement, ast.Expr) and _is_within_call(site, "print")


def _compared_operands(node: ast.AST) -> list[ast.expr]:
    if isinstance(node, ast.Compare):
        return [node.left, *node.comparators]
    if isinstance(node, ast.BinOp) and isinstance(node.op, ast.Sub):
        return [node.left, node.right]
    if not isinstance(node, ast.Call):
        return []
    name = called_name(node)
    if name in _TREE_MAPS and node.args:
        function = node.args[0]
        is_comparing = called_name(function) in _COMPARISONS or any(
            map(_compared_operands, ast.walk(function))
        )
        return node.args[1:] if is_comparing else []
    return node.args if name in _COMPARISONS or name.startswith("assert") else []


def _sources(expression: ast.AST, one: Site, other: Site) -> tuple[bool, ...]:
    return tuple(
        assignments.depends_on(expression, site.node, assignments.reached_from(site.node, _holder(site)))
        for site in (one, other)
    )


def are_compared(one: Site, other: Site) -> bool:
    for node in ast.walk(_holder(one)):
        sources = {_sources(operand, one, other) for operand in _compared_operands(node)}
        if {(True, False), (False, True)} <= sources:
            return True
    return False


def _meet(one: Site, other: Site) -> bool:
    values = (getattr(part, "value", None) for part in outline.statements_in(_holder(one)))
    return any(value is not None and all(_sources(value, one, other)) for value in values)


def _arguments(site: Site) -> list[str]:
    node = site.node
    return [ast.dump(part) for part in (*node.args, *node.keywords)] if isinstance(node, ast.Call) else []


def continues(one: Site, other: Site) -> bool:
    """The second call goes on from the first one's result."""
    return assignments.feeds(one.node, other.node, _holder(one))


def is_second_run(one: Site, other: Site, is_timed: bool) -> bool:
    """Two calls of one helper are two runs of an experiment, and not two parts of one."""
    if is_timed and _arguments(one) == _arguments(other):
        return True
    if _is_only_shown(one) and _is_only_shown(other):
        return True
    if one.statement is not other.statement and isinstance(other.statement, ast.Assign):
        first, second = (outline.targets_of(site.statement) for site in (one, other))
        if list(map(ast.dump, first)) == list(map(ast.dump, second)):
            return True
    cells = {site.source.span(site.node).cell for site in (one, other)}
    return len(cells) > 1 and not _meet(one, other)


def is_fixed_trial(call: Site, loop: ast.AST, is_timed: bool) -> bool:
    """A loop repeats a call to time it, or scores what it changes against the same random numbers."""
    if assignments.feeds(call.node, call.node, loop):
        return False
    changing = assignments.read_by(call.node) & assignments.assigned_in(loop)
    if not changing:
        return is_timed
    outside = (part for part in outline.statements_in(_holder(call)) if not outline.is_within(part, loop))
    state = {name for statement in outside for name in assignments.written_by(statement)}
    if call.function is not None:
        state |= {parameter.name for parameter in call.function.declared.parameters}
    return _is_only_shown(call) or not state.isdisjoint(changing - assignments.written_by(loop))
