"""Hover and inlay hints: whether a name is traced or static, and why."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable

from lsprotocol import types as lsp

from jaxstatic_lint.findings import Fact, Position, Span
from jaxstatic_lint.frontends.server.documents import Buffer

_STATES = {"traced": "traced", "ref": "a Ref", "static": "static"}
_MOST_REASONS = 5
_CODE_OR_MARKUP = re.compile(r"(`[^`\n]+`)|[\\`*_\[\]<>&~|]")


def hover(
    facts: Iterable[tuple[Fact, str]], buffer: Buffer, position: lsp.Position, *, markdown: bool
) -> lsp.Hover | None:
    """`facts` are those in `buffer`, each with the file whose entry point gave it."""
    cursor = _order(buffer.from_client(position))
    around = [pair for pair in facts if _order(pair[0].span.start) <= cursor < _order(pair[0].span.end)]
    if not around:
        return None
    innermost = max((fact for fact, _ in around), key=_depth)
    reasons: dict[str, dict[str, str]] = {state: {} for state in _STATES}
    for fact, origin in around:
        if fact.span == innermost.span:
            via = "" if origin == fact.span.filename else f" (from {os.path.basename(origin)})"
            reasons[fact.state].setdefault(fact.reason, fact.reason + via)

    escape = _escape if markdown else str
    found = {state: list(texts.values()) for state, texts in reasons.items() if texts}
    paragraphs = []
    for state, texts in found.items():
        verdict = f"**{_STATES[state]}**" if markdown else _STATES[state]
        where = "here" if len(found) == 1 else "on some paths"
        listed = [f"- {escape(text)}" for text in texts[:_MOST_REASONS]]
        more = [f"- and {len(texts) - _MOST_REASONS} more"] if texts[_MOST_REASONS:] else []
        paragraphs.append("\n".join([f"`{innermost.name}` is {verdict} {where}:", *listed, *more]))
    kind = lsp.MarkupKind.Markdown if markdown else lsp.MarkupKind.PlainText
    extent = lsp.Range(buffer.to_client(innermost.span.start), buffer.to_client(innermost.span.end))
    return lsp.Hover(lsp.MarkupContent(kind, "\n\n".join(paragraphs)), extent)


def inlay_hints(facts: Iterable[Fact], buffer: Buffer) -> list[lsp.InlayHint]:
    """One before each parameter of a transformed function."""
    parameters: dict[Span, list[Fact]] = {}
    for fact in facts:
        if fact.is_transformed_parameter:
            parameters.setdefault(fact.span, []).append(fact)
    return [
        lsp.InlayHint(
            position=buffer.to_client(span.start),
            label="/".join(state for state in _STATES if any(fact.state == state for fact in found)),
            kind=lsp.InlayHintKind.Type,
            tooltip="\n".join(list(dict.fromkeys(fact.reason for fact in found))[:_MOST_REASONS]),
            padding_right=True,
        )
        for span, found in sorted(parameters.items(), key=lambda item: _order(item[0].start))
    ]


def _order(position: Position) -> tuple[int, int]:
    return position.row, position.column


def _depth(fact: Fact) -> tuple[int, ...]:
    """Of nested spans, the innermost has the greatest."""
    return *_order(fact.span.start), -fact.span.end.row, -fact.span.end.column


def _escape(text: str) -> str:
    """Names in backticks stay code; nothing else in the user's text becomes markup."""
    return _CODE_OR_MARKUP.sub(lambda match: match[1] or f"\\{match[0]}", text)
