"""A marimo notebook's tree as the script that it amounts to. Every node keeps its place in the file.

marimo saves each cell as a function whose parameters are the names that it takes from other cells.
"""

from __future__ import annotations

import ast
import copy
from collections.abc import Iterable, Iterator
from typing import NamedTuple

_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)
_DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)


class _Cell(NamedTuple):
    needs: list[str]
    binds: set[str]
    body: list[ast.stmt]


def as_script(tree: ast.Module) -> ast.Module:
    """The cells' statements at the top level, each cell after those it needs. Other trees are passed on."""
    apps = _apps(tree)
    if not apps:
        return tree

    def role(node: ast.expr) -> str:
        """`cell` for `app.cell` and `app.cell(...)`, and so on."""
        node = node.func if isinstance(node, ast.Call) else node
        is_apps = isinstance(node, ast.Attribute) and getattr(node.value, "id", "") in apps
        return getattr(node, "attr", "") if is_apps else ""

    shared: list[ast.stmt] = []
    cells = []
    for statement in tree.body:
        if isinstance(statement, ast.With) and role(statement.items[0].context_expr) == "setup":
            shared += statement.body
        elif not isinstance(statement, _DEFINITIONS) or not statement.decorator_list:
            shared.append(statement)
        elif role(statement.decorator_list[0]) in ("function", "class_definition"):
            plain = copy.copy(statement)
            plain.decorator_list = statement.decorator_list[1:]
            shared.append(plain)
        elif role(statement.decorator_list[0]) == "cell" and (cell := _cell(statement)):
            cells.append(cell)
        else:
            shared.append(statement)
    return ast.Module([*shared, *_with_private_names_apart(_in_running_order(cells))], [])


def _apps(tree: ast.Module) -> set[str]:
    """The variables that hold a `marimo.App`."""
    constructors, apps = set(), set()
    for statement in tree.body:
        match statement:
            case ast.Import(names):
                constructors |= {f"{a.asname or a.name}.App" for a in names if a.name == "marimo"}
            case ast.ImportFrom("marimo", names):
                constructors |= {a.asname or a.name for a in names if a.name == "App"}
            case ast.Assign([ast.Name(name)], ast.Call(callee)) if constructors:
                if isinstance(callee, ast.Name | ast.Attribute) and ast.unparse(callee) in constructors:
                    apps.add(name)
    return apps


def _cell(function: ast.stmt) -> _Cell | None:
    """None for what marimo would not have saved as a cell."""
    if not isinstance(function, _FUNCTIONS):
        return None
    body = function.body[:-1] if isinstance(function.body[-1], ast.Return) else list(function.body)
    if any(isinstance(node, ast.Return) for node in _in_scope(body)):
        return None
    if body and isinstance(last := body[-1], ast.Expr):
        # A cell shows its last expression, so that value is used.
        shown = ast.copy_location(ast.Tuple([last.value], ast.Load()), last.value)
        body[-1] = ast.copy_location(ast.Expr(shown), last)
    return _Cell([parameter.arg for parameter in function.args.args], _bound(body), body)


def _in_scope(body: Iterable[ast.AST]) -> Iterator[ast.AST]:
    pending = list(body)
    while pending:
        yield (node := pending.pop())
        if not isinstance(node, (*_DEFINITIONS, ast.Lambda, ast.comprehension)):
            pending += ast.iter_child_nodes(node)


def _bound(body: Iterable[ast.AST]) -> set[str]:
    names = set()
    for node in _in_scope(body):
        if isinstance(node, _DEFINITIONS):
            names.add(node.name)
        elif isinstance(node, ast.alias):
            names.add(node.asname or node.name.partition(".")[0])
        elif isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
            names.add(node.id)
    return names


def _in_running_order(cells: list[_Cell]) -> list[_Cell]:
    """A cycle, which marimo refuses to run, is cut where it is met."""
    providers = {name: index for index, cell in enumerate(cells) for name in cell.binds}
    ordered = []
    seen = set()

    def add(index: int) -> None:
        if index not in seen:
            seen.add(index)
            for needed in sorted({providers[name] for name in cells[index].needs if name in providers}):
                add(needed)
            ordered.append(cells[index])

    for index in range(len(cells)):
        add(index)
    return ordered


def _with_private_names_apart(cells: list[_Cell]) -> Iterator[ast.stmt]:
    """A name with a leading underscore belongs to its cell.

    That only shows if a function reads it after a later cell has bound its own. Such names get a suffix.
    """
    last_binder = {name: cell for cell in cells for name in cell.binds if name.startswith("_")}
    for number, cell in enumerate(cells, 1):
        read_later = {
            node.id
            for scope in _in_scope(cell.body)
            if isinstance(scope, (*_DEFINITIONS, ast.Lambda))
            for node in ast.walk(scope)
            if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Load)
        }
        imported = _bound(node for node in _in_scope(cell.body) if isinstance(node, ast.alias))
        clashing = {n for n in (cell.binds & read_later) - imported if last_binder.get(n, cell) is not cell}
        body = copy.deepcopy(cell.body) if clashing else cell.body
        for statement in body if clashing else ():
            _rename(statement, clashing, f"_cell{number}")
        yield from body


def _rename(node: ast.AST, names: set[str], suffix: str, members: frozenset[str] = frozenset()) -> None:
    """`members` are those of the class whose body `node` is in: they are reached as attributes."""
    if isinstance(node, ast.Name) and node.id in names - members:
        node.id += suffix
    elif isinstance(node, _DEFINITIONS) and node.name in names - members:
        node.name += suffix
    if isinstance(node, ast.ClassDef):
        members = frozenset(_bound(node.body))
    elif isinstance(node, (*_FUNCTIONS, ast.Lambda)):
        members = frozenset()
        names = names - {found.arg for found in ast.walk(node.args) if isinstance(found, ast.arg)}
    for child in ast.iter_child_nodes(node):
        _rename(child, names, suffix, members)
