"""One file while a fix is worked out: fragments go to LibCST, and come back as minimal edits."""

from __future__ import annotations

import ast
import re
import sys
from collections.abc import Iterator
from itertools import accumulate, takewhile
from typing import Any, TypeVar

import libcst as cst

from jaxstatic_lint.findings import Edit, Position, Span
from jaxstatic_lint.fixes.names import names_in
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
}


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
        self.names = names_in(source.tree)
        self._line_starts = [0, *accumulate(len(line) + 1 for line in source.lines)]
        self._rewritten: dict[tuple[int, int], str] = {}
        self._imports: dict[str, Edit] = {}
        self.removed: set[ast.AST] = set()

    def find(self, span: Span | None, kind: type[_Node]) -> _Node:
        if span is not None and span.filename == self.source.path:
            row = self.source.text_rows(span)[0]
            for node in self.names.parents:
                if (
                    isinstance(node, kind)
                    and getattr(node, "lineno", 0) == row
                    and self.source.span(node) == span
                ):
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

    def spell(self, dotted: str, at: ast.expr) -> cst.BaseExpression:
        """`functools.partial`, or a function of `math` or `numpy`, as it is written at `at`."""
        return cst.parse_expression(self.names.imported_spelling(dotted, at) or self._import(dotted, at))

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
        module, _, function = dotted.partition(".")
        for name, statement in _NEW_IMPORTS[module].items():
            if self.names.is_unused(name, at):
                self._imports.setdefault(name, self._import_edit(statement, module, at))
                return name if name == function else f"{name}.{function}"
        raise NoFixError

    def _import_edit(self, statement: str, module: str, at: ast.expr) -> Edit:
        """Among the first imports: the standard library's go first, NumPy's last."""
        body = self.source.tree.body
        earlier = [s for s in body if (s.end_lineno or 0) < at.lineno]
        first = next((index for index, s in enumerate(earlier) if _imported_module(s)), len(earlier))
        block = list(takewhile(_imported_module, earlier[first:]))
        if module in sys.stdlib_module_names:
            peers = list(takewhile(lambda s: _imported_module(s) in sys.stdlib_module_names, block))
        else:
            peers = block
        if peers and not any(s.lineno == peers[-1].end_lineno for s in body[body.index(peers[-1]) + 1 :]):
            end = self._line_starts[peers[-1].end_lineno or 0] - 1
            return self._edit(end, end, f"\n{statement}")
        following = block[0] if block and not peers else body[len(earlier)]
        row = min(node.lineno for node in [following, *getattr(following, "decorator_list", [])])
        return self._edit(self._line_starts[row - 1], self._line_starts[row - 1], f"{statement}\n\n")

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
        first, last = self._line_starts[node.lineno - 1], self._line_starts[node.end_lineno - 1]
        return first + span.start.column - 1, last + span.end.column - 1

    def _edit(self, start: int, end: int, content: str) -> Edit:
        def position(offset: int) -> Position:
            row = self.source.text.count("\n", 0, offset)
            return Position(row + 1, offset - self._line_starts[row] + 1)

        return Edit(self.source.text_span(position(start), position(end)), content)


def _imported_module(statement: ast.stmt) -> str:
    if isinstance(statement, ast.Import):
        return statement.names[0].name.partition(".")[0]
    if isinstance(statement, ast.ImportFrom):
        return "." if statement.level else (statement.module or "").partition(".")[0]
    return ""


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
