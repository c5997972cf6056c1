"""One file while a fix is worked out: fragments go to LibCST, and come back as minimal edits."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator
from itertools import takewhile
from typing import Any, TypeVar

import libcst as cst

from jaxstatic_lint.findings import Edit, Span
from jaxstatic_lint.fixes.layout import layout_of
from jaxstatic_lint.syntax.errors import TextError
from jaxstatic_lint.syntax.lowering.guard import parse_with_libcst
from jaxstatic_lint.syntax.scanner import CLOSERS, OPENERS, tokens
from jaxstatic_lint.syntax.source import Source

_Node = TypeVar("_Node", bound=ast.AST)
_Cst = TypeVar("_Cst", bound=cst.CSTNode)

_WORD = re.compile(r"\w+|.", re.DOTALL)

# For each module, the names that a new import may take, best first.
_NEW_IMPORTS = {
    "functools": {"partial": "from functools import partial", "functools": "import functools"},
    "math": {"math": "import math", "pymath": "import math as pymath"},
    "numpy": {"np": "import numpy as np", "onp": "import numpy as onp", "numpy": "import numpy"},
    "jax.numpy": {"jnp": "import jax.numpy as jnp"},
    "jax.experimental.pallas": {"pl": "from jax.experimental import pallas as pl"},
    "jax": {"jax": "import jax"},
    "equinox": {"eqx": "import equinox as eqx", "equinox": "import equinox"},
}
_PALLAS = "jax.experimental.pallas."
_ATOMS = (ast.Name, ast.Attribute, ast.Subscript, ast.Call, ast.Constant, ast.List)


class NoFixError(Exception):
    """The code has a form for which we know no edit that is sure to be right."""


def code_of(node: cst.CSTNode) -> str:
    return cst.Module([]).code_for_node(node)


def expect(node: object, kind: type[_Cst]) -> _Cst:
    if not isinstance(node, kind):
        raise NoFixError
    return node


class Draft:
    """Rewrites are keyed by the nodes of the original tree, and see earlier rewrites of their parts."""

    def __init__(self, source: Source) -> None:
        self.source = source
        self.layout = layout_of(source)
        self.names = self.layout.names
        self._rewritten: dict[tuple[int, int], str] = {}
        self._imports: dict[str, Edit] = {}
        self.removed: set[ast.AST] = set()
        self.moved_imports: dict[ast.ImportFrom, dict[ast.alias, str]] = {}

    def find(self, span: Span | None, kind: type[_Node] | tuple[type[_Node], ...]) -> _Node:
        if span is not None and span.filename == self.source.path:
            for node in self.layout.nodes_by_row.get(self.source.text_rows(span)[0], ()):
                if isinstance(node, kind) and self.source.span(node) == span:
                    return node
        raise NoFixError

    def text(self, node: ast.AST) -> str:
        start, end = self._offsets(node)
        pieces = []
        for (first, last), new in sorted(self._rewritten.items()):
            if start <= first and last <= end:
                pieces += [self.source.text[start:first], new]
                start = last
        return "".join([*pieces, self.source.text[start:end]])

    def atom(self, node: ast.expr) -> str:
        """The text of `node`, in parentheses unless it binds as tightly as a name."""
        text = self.text(node)
        return text if isinstance(node, _ATOMS) and not self.is_rewritten(node) else f"({text})"

    def indentation(self, node: ast.stmt) -> str:
        """What comes before a statement that starts its line."""
        before = self.source.lines[node.lineno - 1][: node.col_offset]
        if before.strip():
            raise NoFixError
        return before

    def is_rewritten(self, node: ast.AST) -> bool:
        """Whether `node`, or something around it, has a new text."""
        start, end = self._offsets(node)
        return any(first <= start and end <= last for first, last in self._rewritten)

    def expression(self, node: ast.expr) -> cst.BaseExpression:
        """Parentheses let a fragment of several lines parse, and keep its indentation as it is."""
        parsed = expect(_parse_small_statement(f"({self.text(node)})"), cst.Expr).value
        return parsed.with_changes(lpar=parsed.lpar[1:], rpar=parsed.rpar[:-1])

    def statement(self, node: ast.stmt) -> cst.BaseSmallStatement:
        return _parse_small_statement(self.text(node))

    def header(self, node: ast.FunctionDef) -> cst.FunctionDef:
        """The definition from `def` to the end of its parameters, with an empty body."""
        return expect(_parse_statement(self._header_text(node) + ": pass"), cst.FunctionDef)

    def replace_header(self, node: ast.FunctionDef, new: cst.FunctionDef) -> None:
        self._rewrite(self._header_offsets(node), code_of(new).removesuffix(": pass\n"))

    def replace(self, node: ast.AST, new: cst.CSTNode) -> None:
        self._rewrite(self._offsets(node), code_of(new))

    def replace_text(self, node: ast.AST, new: str, last: ast.AST | None = None) -> None:
        """Replace all from `node` to `last`, unless a comment would be lost."""
        start, end = self._offsets(node)[0], self._offsets(last or node)[1]
        if new.count("#") < self.source.text.count("#", start, end):
            raise NoFixError
        self._rewrite((start, end), new)

    def replace_start(self, node: ast.AST, old: str, new: str) -> None:
        """Replace the name with which `node` starts."""
        start = self._offsets(node)[0]
        if not self.source.text.startswith(old, start):
            raise NoFixError
        self._rewrite((start, start + len(old)), new)

    def import_module(self, module: str, at: ast.expr) -> None:
        """Load a submodule of a package that is imported under its own name."""
        if not any(self.source.segment(s) == f"import {module}" for s in self.source.tree.body):
            offset, text = self.layout.import_insertion(f"import {module}", module, at)
            self._imports.setdefault(module.rpartition(".")[2], self._edit(offset, offset, text))

    def spell(self, dotted: str, at: ast.expr) -> cst.BaseExpression:
        return cst.parse_expression(self.spelling(dotted, at))

    def spelling(self, dotted: str, at: ast.expr) -> str:
        """A library's function as it is written at `at`. Its module is imported if need be."""
        if not dotted.startswith(_PALLAS):
            return self.names.imported_spelling(dotted, at) or self._import(dotted, at)
        for module in (_PALLAS, "jax.pallas."):
            found = self.names.imported_spelling(dotted.replace(_PALLAS, module), at)
            # `import jax` alone does not load Pallas.
            if found and ".pallas." not in found:
                return found
        return self._import(dotted, at)

    def has_builtin(self, name: str, at: ast.AST) -> bool:
        return not self.names.bindings(name, at) and not self.names.has_star_import

    def edits(self) -> Iterator[Edit]:
        new_words = {word for new in self._rewritten.values() for word in _WORD.findall(new)}
        yield from (edit for name, edit in self._imports.items() if name in new_words)
        for (start, end), new in sorted(self._rewritten.items()):
            old_words, words = _WORD.findall(self.source.text, start, end), _WORD.findall(new)
            if old_words != words:
                head = _shared(old_words, words)
                tail = _shared(old_words[len(head) :][::-1], words[len(head) :][::-1])
                kept_before, kept_after = sum(map(len, head)), sum(map(len, tail))
                yield self._edit(
                    start + kept_before, end - kept_after, new[kept_before : len(new) - kept_after]
                )

    def _rewrite(self, offsets: tuple[int, int], new: str) -> None:
        start, end = offsets
        for first, last in list(self._rewritten):
            if start <= first and last <= end:
                del self._rewritten[first, last]
            elif first < end and start < last:
                raise NoFixError
        self._rewritten[offsets] = new

    def _import(self, dotted: str, at: ast.expr) -> str:
        module = next(module for module in _NEW_IMPORTS if dotted.startswith(f"{module}."))
        function = dotted.removeprefix(f"{module}.")
        for name, statement in _NEW_IMPORTS[module].items():
            if self.names.is_unused(name, at):
                offset, text = self.layout.import_insertion(statement, module, at)
                self._imports.setdefault(name, self._edit(offset, offset, text))
                return name if name == function else f"{name}.{function}"
        raise NoFixError

    def _header_offsets(self, node: ast.FunctionDef) -> tuple[int, int]:
        start = self._offsets(node)[0]
        depth = 0
        for token, end in tokens(self.source.text, start):
            depth += (token in OPENERS) - (token in CLOSERS)
            if token == ")" and not depth:
                return start, end
        raise NoFixError

    def _header_text(self, node: ast.FunctionDef) -> str:
        start, end = self._header_offsets(node)
        return self._rewritten.get((start, end), self.source.text[start:end])

    def _offsets(self, node: Any) -> tuple[int, int]:
        span = self.source.span(node)
        first, last = (self.layout.line_starts[row - 1] for row in (node.lineno, node.end_lineno))
        return first + span.start.column - 1, last + span.end.column - 1

    def _edit(self, start: int, end: int, content: str) -> Edit:
        return Edit(self.source.text_span(self.layout.position(start), self.layout.position(end)), content)


def _shared(one: list[str], other: list[str]) -> list[str]:
    return [pair[0] for pair in takewhile(lambda pair: pair[0] == pair[1], zip(one, other, strict=False))]


def _parse_statement(text: str) -> cst.BaseStatement:
    try:
        statement = parse_with_libcst(text).body[0]
        is_faithful = code_of(statement) == text + "\n"
    except (TextError, RecursionError) as error:
        raise NoFixError from error
    if not is_faithful:
        raise NoFixError
    return statement


def _parse_small_statement(text: str) -> cst.BaseSmallStatement:
    return expect(_parse_statement(text), cst.SimpleStatementLine).body[0]
