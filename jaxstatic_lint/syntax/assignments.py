"""Where the value of an expression goes within one function, loop or module, by its assignments."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from jaxstatic_lint.syntax.outline import statements_in, targets_of
from jaxstatic_lint.syntax.walking import about_nodes

_STORES = ("append", "extend", "insert", "add", "update", "setdefault")


def _variable(node: ast.AST) -> str:
    """A name or a dotted name. An item stands for its container."""
    if isinstance(node, ast.Subscript):
        return _variable(node.value)
    if isinstance(node, ast.Attribute):
        return f"{_variable(node.value)}.{node.attr}"
    return node.id if isinstance(node, ast.Name) else ""


def read_by(node: ast.AST) -> set[str]:
    return {_variable(part) for part in ast.walk(node) if isinstance(part, ast.Name | ast.Attribute)}


def written_by(statement: ast.AST) -> set[str]:
    call = statement.value if isinstance(statement, ast.Expr) else None
    if isinstance(call, ast.Call) and isinstance(call.func, ast.Attribute) and call.func.attr in _STORES:
        return {_variable(call.func.value)} - {""}
    return {_variable(target) for target in targets_of(statement)} - {""}


def assigned_in(holder: ast.AST) -> set[str]:
    """For a loop, this includes its own target."""
    statements = (holder, *statements_in(holder))
    return {_variable(target) for statement in statements for target in targets_of(statement)}


def _values_in(holder: ast.AST) -> Iterator[tuple[set[str], ast.expr]]:
    """Each value that is stored, with the variables that get it."""
    for statement in sorted(statements_in(holder), key=lambda part: getattr(part, "lineno", 0)):
        match statement:
            case ast.Assign(targets=[ast.Tuple(elts=targets)], value=ast.Tuple(elts=values)):
                for target, item in zip(targets, values, strict=False):
                    yield read_by(target), item
            case _ if value := getattr(statement, "value", None) or getattr(statement, "iter", None):
                yield written_by(statement), value


@about_nodes
def reached_from(node: ast.AST, holder: ast.AST) -> frozenset[str]:
    """The variables that the statements of `holder` compute from `node`. A loop's are gone through twice."""
    reached: set[str] = set()
    for variables, value in list(_values_in(holder)) * (1 + isinstance(holder, ast.For | ast.While)):
        if depends_on(value, node, reached):
            reached |= variables
    return frozenset(reached)


def depends_on(expression: ast.AST, node: ast.AST, reached: set[str] | frozenset[str]) -> bool:
    return any(part is node or (reached and _variable(part) in reached) for part in ast.walk(expression))


def feeds(node: ast.AST, other: ast.AST, holder: ast.AST) -> bool:
    """Whether `other` reads something that is computed from `node`."""
    is_nested = other is not node and node in ast.walk(other)
    return is_nested or not reached_from(node, holder).isdisjoint(read_by(other))
