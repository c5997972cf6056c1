"""Adds to and removes from comma-separated items, keeping their layout and their comments."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, TypeVar

import libcst as cst

from jaxstatic_lint.fixes.draft import code_of

_Bracketed = TypeVar("_Bracketed", bound=cst.Call | cst.Tuple | cst.List | cst.Set)
_Item = cst.Arg | cst.BaseElement
_Space = cst.BaseParenthesizableWhitespace

_NO_SPACE = cst.SimpleWhitespace("")
_ONE_SPACE = cst.SimpleWhitespace(" ")


def keyword_argument(name: str, value: cst.BaseExpression) -> cst.Arg:
    return cst.Arg(value, cst.Name(name), cst.AssignEqual(_NO_SPACE, _NO_SPACE))


def keyword_index(call: cst.Call, name: str) -> int | None:
    return next((i for i, arg in enumerate(call.args) if arg.keyword and arg.keyword.value == name), None)


def items_of(node: cst.Call | cst.Tuple | cst.List | cst.Set) -> Sequence[_Item]:
    return node.args if isinstance(node, cst.Call) else node.elements


def with_value(node: _Bracketed, index: int, value: cst.BaseExpression) -> _Bracketed:
    items = list(items_of(node))
    items[index] = items[index].with_changes(value=value)
    changes: dict[str, Any] = {"args" if isinstance(node, cst.Call) else "elements": items}
    return replace(node, **changes)


def appended(node: _Bracketed, item: _Item) -> _Bracketed:
    """On a line of its own if the last item has one."""
    items, gaps = list(items_of(node)), _gaps(node)
    if not items:
        return _rebuilt(node, [item], [_NO_SPACE, gaps[0]], has_last_comma=False)
    before_last, closing = gaps[-2:]
    has_last_comma = _has_last_comma(node)
    if isinstance(before_last, cst.ParenthesizedWhitespace) and (len(items) > 1 or has_last_comma):
        # The last item's comment stays on its line.
        between: _Space = cst.ParenthesizedWhitespace(last_line=before_last.last_line)
        if isinstance(closing, cst.ParenthesizedWhitespace):
            between = between.with_changes(first_line=closing.first_line)
            closing = closing.with_changes(first_line=cst.TrailingWhitespace())
    else:
        between = _ONE_SPACE
    return _rebuilt(node, [*items, item], [*gaps[:-1], between, closing], has_last_comma)


def without(node: _Bracketed, index: int) -> _Bracketed:
    items, gaps = list(items_of(node)), _gaps(node)
    before, after = gaps[index : index + 2]
    is_last = index == len(items) - 1
    if isinstance(before, cst.ParenthesizedWhitespace) and isinstance(after, cst.ParenthesizedWhitespace):
        comment = after.first_line.comment
        orphan = [cst.EmptyLine(whitespace=before.last_line, comment=comment)] if comment else []
        merged: _Space = before.with_changes(
            empty_lines=[*before.empty_lines, *orphan, *after.empty_lines], last_line=after.last_line
        )
    elif has_comment(before) or has_comment(after):
        merged = before if has_comment(before) else after
    else:
        merged = after if is_last or (index and isinstance(after, cst.ParenthesizedWhitespace)) else before
    del items[index]
    return _rebuilt(node, items, [*gaps[:index], merged, *gaps[index + 2 :]], _has_last_comma(node))


def has_comment(node: cst.CSTNode) -> bool:
    """A `#` in a string counts too, which only makes us more careful."""
    return "#" in code_of(node)


def _has_last_comma(node: _Bracketed) -> bool:
    """Whether there is one by choice: that of `(1,)` is not."""
    items = items_of(node)
    is_needed = isinstance(node, cst.Tuple) and len(items) == 1 and "\n" not in code_of(_gaps(node)[-1])
    return isinstance(items[-1].comma, cst.Comma) and not is_needed


def _gaps(node: _Bracketed) -> list[_Space]:
    """The whitespace after the opening bracket, and after each item and its comma."""
    if isinstance(node, cst.Call):
        opening, closing = (
            node.whitespace_before_args,
            node.args[-1].whitespace_after_arg if node.args else None,
        )
    else:
        left, right = _brackets(node)
        opening, closing = left.whitespace_after, right.whitespace_before
    gaps = [opening]
    gaps += [
        i.comma.whitespace_after if isinstance(i.comma, cst.Comma) else _NO_SPACE for i in items_of(node)
    ]
    if closing is not None and not closing.empty:
        gaps[-1] = closing
    return gaps


def _brackets(
    node: cst.Tuple | cst.List | cst.Set,
) -> tuple[
    cst.LeftParen | cst.LeftSquareBracket | cst.LeftCurlyBrace,
    cst.RightParen | cst.RightSquareBracket | cst.RightCurlyBrace,
]:
    if isinstance(node, cst.Tuple):
        return node.lpar[-1], node.rpar[0]
    return (node.lbracket, node.rbracket) if isinstance(node, cst.List) else (node.lbrace, node.rbrace)


def _rebuilt(node: _Bracketed, items: list[_Item], gaps: list[_Space], has_last_comma: bool) -> _Bracketed:
    laid_out = []
    for index, item in enumerate(items, 1):
        comma = item.comma if isinstance(item.comma, cst.Comma) else cst.Comma()
        if index < len(items):
            item = item.with_changes(comma=comma.with_changes(whitespace_after=gaps[index]))
        elif has_last_comma or has_comment(comma.whitespace_before):
            item = item.with_changes(comma=comma.with_changes(whitespace_after=_NO_SPACE))
        else:
            item = item.with_changes(comma=cst.MaybeSentinel.DEFAULT)
        if isinstance(item, cst.Arg):
            item = item.with_changes(whitespace_after_arg=gaps[index] if index == len(items) else _NO_SPACE)
        laid_out.append(item)
    if isinstance(node, cst.Call):
        return node.with_changes(args=laid_out, whitespace_before_args=gaps[0])
    left, right = _brackets(node)
    left = left.with_changes(whitespace_after=gaps[0])
    right = right.with_changes(whitespace_before=gaps[-1] if items else _NO_SPACE)
    if isinstance(node, cst.Tuple):
        return node.with_changes(
            elements=laid_out, lpar=[*node.lpar[:-1], left], rpar=[right, *node.rpar[1:]]
        )
    if isinstance(node, cst.List):
        return node.with_changes(elements=laid_out, lbracket=left, rbracket=right)
    return node.with_changes(elements=laid_out, lbrace=left, rbrace=right)
