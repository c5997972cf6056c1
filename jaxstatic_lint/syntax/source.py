"""A parsed file, and the way from its nodes back to the user's text."""

from __future__ import annotations

import ast
import io
import tokenize

from jaxstatic_lint.findings import Position, Span


class UnreadableError(Exception):
    """The file cannot be analysed; becomes JXS901."""

    def __init__(self, reason: str, span: Span) -> None:
        super().__init__(reason)
        self.reason = reason
        self.span = span


class Source:
    """`text` is the Python that `tree` describes, with `\\n` line ends. Nobody changes the tree."""

    def __init__(self, path: str, text: str, tree: ast.Module) -> None:
        self.path = path
        self.text = text
        self.tree = tree

    def span(self, node: ast.AST, last: ast.AST | None = None) -> Span:
        """From the start of `node` to the end of `last`, or of `node` itself."""
        lines = self.text.split("\n")

        def position(row: int, offset: int) -> Position:
            return Position(row, len(lines[row - 1].encode()[:offset].decode()) + 1)

        last = last or node
        return Span(self.path, position(node.lineno, node.col_offset), position(last.end_lineno, last.end_col_offset))


def parse_source(path: str, content: bytes | str) -> Source:
    """Parse a Python file or a notebook. A `str` is an editor's buffer, already decoded."""
    try:
        if isinstance(content, bytes):
            content = content.decode(tokenize.detect_encoding(io.BytesIO(content).readline)[0])
        text = content.replace("\r\n", "\n").replace("\r", "\n")
        return Source(path, text, ast.parse(text))
    except (SyntaxError, ValueError) as error:
        raise UnreadableError(str(error), Span(path, Position(1, 1), Position(1, 1))) from error
