"""The findings that the parent sent, tied to the syntax of the files that they lie in."""

from __future__ import annotations

import ast
import warnings
from collections.abc import Iterator
from types import CodeType, FrameType
from typing import Any

from .frames import path_of
from .journal import mention
from .registry import REGISTERED

Point = tuple[int, int]
Function = ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda
Scope = Function | ast.ClassDef | ast.Module
Comprehension = ast.ListComp | ast.SetComp | ast.DictComp | ast.GeneratorExp


def start_of(node: Any) -> Point:
    """A decorated definition starts with its first decorator."""
    decorators = getattr(node, "decorator_list", None)
    return (decorators[0].lineno, 0) if decorators else (node.lineno, node.col_offset)


def end_of(node: Any) -> Point:
    return node.end_lineno, node.end_col_offset


def header_rows(statement: ast.stmt) -> range:
    """All rows of a simple statement; of a compound one, those before its body."""
    body = getattr(statement, "body", None) or [case.pattern for case in getattr(statement, "cases", ())]
    last = max(start_of(body[0])[0] - 1, statement.lineno) if body else end_of(statement)[0]
    return range(start_of(statement)[0], last + 1)


def walk_scope(node: ast.AST) -> Iterator[ast.AST]:
    """`node` and what is in it, but not the insides of the functions and classes that it defines."""
    pending = [node]
    while pending:
        yield (current := pending.pop())
        if not isinstance(current, Scope):
            pending += ast.iter_child_nodes(current)


def stored_in(statement: ast.stmt) -> list[ast.expr]:
    """What holds the value that a statement stores: `a.b` of `a.b[k] = v` or `a.b.append(v)`."""
    holders: list[ast.expr] = []
    for node in ast.walk(statement):
        holder = None
        if isinstance(node, ast.expr) and isinstance(getattr(node, "ctx", None), ast.Store):
            holder = node
        elif isinstance(node, ast.Expr) and isinstance(node.value, ast.Call):
            holder = getattr(node.value.func, "value", None)
        while isinstance(holder, ast.Subscript):
            holder = holder.value
        if isinstance(holder, ast.Name | ast.Attribute):
            holders.append(holder)
    return holders


def parse(text: str, path: str) -> ast.Module:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return ast.parse(text, path)


class File:
    def __init__(self, path: str, text: str) -> None:
        self.path = path
        self.tree = parse(text, path)
        self.parents = {child: node for node in ast.walk(self.tree) for child in ast.iter_child_nodes(node)}
        self.nodes = [node for node in self.parents if hasattr(node, "end_lineno")]

    def ancestors(self, node: ast.AST) -> Iterator[ast.AST]:
        while node in self.parents:
            yield (node := self.parents[node])

    def scope_of(self, node: ast.AST) -> Scope:
        """Whose code evaluates `node`: decorators and defaults belong to the scope around a function."""
        for parent in self.ancestors(node):
            body: Any = getattr(parent, "body", None)
            if isinstance(parent, Scope) and (node is body or (isinstance(body, list) and node in body)):
                return parent
            node = parent
        return self.tree

    def smallest_around(self, start: Point, end: Point) -> ast.AST:
        # `nodes` is in breadth-first order, so the last is the deepest.
        around = (node for node in reversed(self.nodes) if start_of(node) <= start and end <= end_of(node))
        return next(around, self.tree)

    def defines(self, function: Scope | None, code: CodeType) -> bool:
        if function is None or path_of(code) != self.path:
            return False
        if isinstance(function, ast.Module):
            return code.co_name == "<module>"
        name = getattr(function, "name", "<lambda>")
        return code.co_name == name and code.co_firstlineno == start_of(function)[0]


class Spot:
    """A span of a finding: its `node`, and the `statement` in which it starts."""

    def __init__(self, file: File, start: Point, end: Point) -> None:
        self.file = file
        self.start = start
        self.end = end
        self.node = file.smallest_around(start, end)
        first = file.smallest_around(start, (start[0], start[1] + 1))
        self.statement = next((n for n in (first, *file.ancestors(first)) if isinstance(n, ast.stmt)), None)
        self.rows = header_rows(self.statement) if self.statement else range(start[0], end[0] + 1)
        self.scope = file.scope_of(self.node)

    def __str__(self) -> str:
        return mention(self.file.path, self.start[0])

    def holds(self, frame: FrameType, row: int | None = None) -> bool:
        return (row or frame.f_lineno) in self.rows and path_of(frame.f_code) == self.file.path

    def is_in(self, frame: FrameType) -> bool:
        """Whether `frame` evaluates this very node, and is not a lambda on the same row."""
        return self.file.defines(self.scope, frame.f_code)

    @property
    def defined(self) -> Function | None:
        """The function whose header this is."""
        for node in (self.node, *self.file.ancestors(self.node)):
            if node is self.scope:
                break
            if isinstance(node, Function):
                return node
        return None

    @property
    def function_around(self) -> ast.FunctionDef | None:
        scopes = (self.scope, *self.file.ancestors(self.scope))
        return next((scope for scope in scopes if isinstance(scope, ast.FunctionDef)), None)

    @property
    def within_statement(self) -> list[ast.AST]:
        """`node`, then its ancestors up to the statement or the lambda that it is in."""
        chain = [self.node]
        for node in self.file.ancestors(self.node):
            if isinstance(chain[-1], ast.stmt) or node is self.scope:
                break
            chain.append(node)
        return chain


class Sources:
    """The watched files, each parsed when it is first needed."""

    def __init__(self, texts: dict[str, str]) -> None:
        self.texts = texts
        self._files: dict[str, File] = {}

    def file(self, path: str) -> File:
        if path not in self._files:
            self._files[path] = File(path, self.texts[path])
        return self._files[path]

    def spot(self, place: list[Any]) -> Spot:
        path, row, column, end_row, end_column = place
        return Spot(self.file(path), (row, column), (end_row, end_column))


def _defaulted(function: Function | None) -> set[str]:
    if function is None:
        return set()
    given = function.args
    positional = zip([*given.posonlyargs, *given.args][::-1], given.defaults, strict=False)
    keywords = zip(given.kwonlyargs, given.kw_defaults, strict=True)
    return {parameter.arg for parameter, default in (*positional, *keywords) if default}


class Target:
    """One finding. See `plan.py` in the parent for the fields."""

    def __init__(self, fields: dict[str, Any], sources: Sources) -> None:
        self.number: int = fields["number"]
        self.code: str = fields["code"]
        self.rule = REGISTERED[self.code]
        self.raises: list[str] = fields["raises"]
        self.subject: str = fields["subject"]
        self.fault = sources.spot(fields["fault"])
        self.sites = [sources.spot(place) for place in fields["sites"]]
        self.steps = [sources.spot(place) for place in fields["steps"]]
        self.calls = [self.steps[index] for index in fields["calls"]]
        self.entry_kind: str = fields["entry_kind"]
        self.entry = sources.spot(fields["entry"])
        self.function = None if self.entry_kind == "module" else self.entry.defined
        self.owner: str = fields["owner"]
        self.transform = fields["transform"] and sources.spot(fields["transform"])
        self.traced: set[str] = set(fields["traced"])
        if self.code == "JXS105":
            # The claim is about this default alone, and passing another may fail first.
            self.traced = (self.traced - _defaulted(self.function)) | {self.subject}
        elif self.code == "JXS106":
            self.traced.add(self.subject)  # So that a made-up call gives it an array.

    @property
    def spots(self) -> list[Spot]:
        return [self.fault, *self.sites, *self.steps]
