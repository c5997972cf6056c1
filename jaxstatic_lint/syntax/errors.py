"""The two ways in which reading a file fails: before and after its place is known to the user."""

from __future__ import annotations

from jaxstatic_lint.findings import Span


class UnreadableError(Exception):
    """The file cannot be analysed; becomes JXS901."""

    def __init__(self, reason: str, span: Span) -> None:
        super().__init__(reason)
        self.reason = reason
        self.span = span


class TextError(Exception):
    """A fault at a row and column, both from 1, of the text at hand. It never leaves this package."""

    def __init__(self, reason: str, row: int = 1, column: int = 1) -> None:
        super().__init__(reason)
        self.reason = reason
        self.row = row
        self.column = column

    @classmethod
    def at(cls, reason: str, text: str, offset: int) -> TextError:
        return cls(reason, text.count("\n", 0, offset) + 1, offset - text.rfind("\n", 0, offset))
