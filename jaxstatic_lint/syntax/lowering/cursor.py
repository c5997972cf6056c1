"""Follows the text token by token as the visitor walks the tree, which gives every node its position."""

from __future__ import annotations

import ast
import re
import unicodedata
from typing import Any, TypeVar

from jaxstatic_lint.syntax.errors import TextError

# Nodes are told apart by the name of their class, since which classes exist depends on LibCST's version.
Node = Any
Mark = tuple[int, int]

_Ast = TypeVar("_Ast", bound=ast.AST)

_TRIVIA = re.compile(r"(?:[ \t\f\n]++|\\\n|#[^\n]*+)*+")


def kind(node: Node) -> str:
    return type(node).__name__


def is_present(node: Node) -> bool:
    return node is not None and kind(node) != "MaybeSentinel"


class Cursor:
    """A mark is a row from 1 and a column in UTF-8 bytes from 0, as in `ast`.

    `end` is the mark after the last token taken. `needs` is the oldest Python that has all the syntax seen.
    """

    def __init__(self, text: str) -> None:
        self.text = text
        self.offset = 0
        self.here: Mark = (1, 0)
        self.end: Mark = self.here
        self.needs = (3, 0)

    def require(self, major: int, minor: int) -> None:
        self.needs = max(self.needs, (major, minor))

    def start(self) -> Mark:
        """The mark of the next token."""
        trivia = _TRIVIA.match(self.text, self.offset)
        if trivia and trivia[0]:
            self._advance(trivia[0])
        return self.here

    def take(self, *tokens: str) -> None:
        for token in tokens:
            self.start()
            self.take_exactly(token)

    def take_exactly(self, token: str) -> None:
        if not self.text.startswith(token, self.offset):
            raise self.invalid()
        self._advance(token)
        self.end = self.here

    def take_if(self, node: Node, token: str) -> bool:
        """Take `token` if the optional `node` that stands for it is there."""
        if found := is_present(node):
            self.take(token)
        return found

    def take_any(self, token: str) -> None:
        self.start()
        if self.text.startswith(token, self.offset):
            self.take_exactly(token)

    def identifier(self, name: Node) -> str:
        self.take(name.value)
        return unicodedata.normalize("NFKC", name.value)

    def placed(self, node: _Ast, start: Mark, end: Mark | None = None) -> _Ast:
        located: Any = node
        located.lineno, located.col_offset = start
        located.end_lineno, located.end_col_offset = end or self.end
        return node

    def invalid(self, what: str = "invalid syntax") -> TextError:
        return TextError.at(f"syntax error: {what}", self.text, self.offset)

    def _advance(self, passed: str) -> None:
        self.offset += len(passed)
        row, column = self.here
        if "\n" in passed:
            row, column, passed = row + passed.count("\n"), 0, passed.rpartition("\n")[2]
        self.here = (row, column + len(passed.encode()))
