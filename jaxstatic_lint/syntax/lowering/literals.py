"""Numbers and strings. The running Python works out their values."""

from __future__ import annotations

import ast
import re
from abc import ABC, abstractmethod
from typing import Any

from jaxstatic_lint.syntax.errors import TextError
from jaxstatic_lint.syntax.lowering.cursor import Cursor, Mark, Node, kind
from jaxstatic_lint.syntax.native import parse_natively
from jaxstatic_lint.syntax.scanner import tokens

# A t-string formats nothing and is no `str`, so it becomes a call of a function that nobody knows.
_TEMPLATE = "__template__"
_TEMPLATE_START = re.compile(r"""(?:t|tr|rt)["']""", re.IGNORECASE)


def templates_as_f_strings(text: str) -> str:
    """What LibCST is given: some releases lack t-strings, and others fail on two in a row."""
    characters = list(text)
    for token, end in tokens(text):
        if _TEMPLATE_START.match(token):
            characters[end - len(token) + token.lower().index("t")] = "f"
    return "".join(characters)


class Literals(Cursor, ABC):
    @abstractmethod
    def expression(self, node: Node) -> ast.expr: ...

    def number(self, node: Node) -> ast.expr:
        self.take(node.value)
        return ast.Constant(self._value(node.value))

    def string(self, node: Node) -> ast.expr:
        start = self.start()
        pieces = []
        while kind(node) == "ConcatenatedString":
            pieces.append(node.left)
            node = node.right
        pieces.append(node)
        parts: list[ast.expr] = []
        is_template = set()
        for piece in pieces:
            self.start()
            is_template.add(_TEMPLATE_START.match(self.text, self.offset) is not None)
            parts += self._plain(piece) if kind(piece) == "SimpleString" else self._formatted(piece)
        if len(is_template) > 1:
            raise self.invalid("cannot mix t-string literals with string or bytes literals")
        if True in is_template:
            self.require(3, 14)
            return ast.Call(self.placed(ast.Name(_TEMPLATE, ast.Load()), start), _field_values(parts), [])
        joined = self._joined(parts)
        if any(kind(piece) == "FormattedString" for piece in pieces):
            return ast.JoinedStr([part for part in joined if getattr(part, "value", None) != ""])
        return joined[0]

    def _value(self, literal: str) -> Any:
        try:
            match parse_natively(literal).body:
                case [ast.Expr(value=ast.Constant(value=value))]:
                    return value
        except TextError as error:
            raise TextError.at(error.reason, self.text, self.offset) from error
        raise self.invalid()

    def _plain(self, node: Node) -> list[ast.expr]:
        start = self.start()
        self.take(node.value)
        return [
            self.placed(ast.Constant(self._value(node.value), "u" if node.value[0] == "u" else None), start)
        ]

    def _formatted(self, node: Node) -> list[ast.expr]:
        offset = self.offset
        self.take(self.text[offset : offset + len(node.start)])
        parts = self._contents(node.parts, is_raw="r" in node.start.lower())
        self.take_exactly(node.end)
        if self.needs < (3, 12):
            try:
                parse_natively(self.text[offset : self.offset])
            except TextError:
                self.require(3, 12)
        return parts

    def _contents(self, nodes: list[Node], is_raw: bool) -> list[ast.expr]:
        parts: list[ast.expr] = []
        for node in nodes:
            start = self.here
            if kind(node) == "FormattedStringText":
                self.take_exactly(node.value)
                parts.append(self.placed(ast.Constant(self._text_value(node.value, is_raw)), start))
            else:
                parts += self._field(node, start, is_raw)
        return parts

    def _text_value(self, text: str, is_raw: bool) -> str:
        text = text.replace("{{", "{").replace("}}", "}")
        if is_raw or "\\" not in text:
            return text
        quote = '"""' if '"""' not in text else "'''"
        # The space keeps a last backslash or quote away from the closing quote.
        return str(self._value(f"{quote}{text} {quote}")[:-1])

    def _field(self, node: Node, start: Mark, is_raw: bool) -> list[ast.expr]:
        self.take_exactly("{")
        offset, inside = self.offset, self.here
        value = self.expression(node.expression)
        echo: list[ast.expr] = []
        if self.take_if(node.equal, "="):
            end = self.start()
            echo = [self.placed(ast.Constant(self.text[offset : self.offset]), inside, end)]
        conversion = node.conversion or ("r" if echo and node.format_spec is None else "")
        if node.conversion:
            self.take("!", node.conversion)
        specification = None
        if node.format_spec is not None:
            colon = self.start()
            self.take(":")
            specification = self.placed(
                ast.JoinedStr(self._joined(self._contents(node.format_spec, is_raw))), colon
            )
        self.take("}")
        return [
            *echo,
            self.placed(
                ast.FormattedValue(value, ord(conversion) if conversion else -1, specification), start
            ),
        ]

    def _joined(self, parts: list[Any]) -> list[ast.expr]:
        """Each run of constants as one."""
        joined: list[Any] = []
        for part in parts:
            if joined and kind(part) == kind(joined[-1]) == "Constant":
                last = joined[-1]
                if type(last.value) is not type(part.value):
                    raise self.invalid("cannot mix bytes and nonbytes literals")
                last.value += part.value
                last.end_lineno, last.end_col_offset = part.end_lineno, part.end_col_offset
            else:
                joined.append(part)
        return joined


def _field_values(parts: list[ast.expr]) -> list[ast.expr]:
    values = []
    for part in parts:
        if isinstance(part, ast.FormattedValue):
            values += [part.value, *_field_values(getattr(part.format_spec, "values", []))]
    return values
