"""The patterns of a `match` statement."""

from __future__ import annotations

import ast
from collections.abc import Callable
from typing import Any, ClassVar

from jaxstatic_lint.syntax.lowering.cursor import Node, kind
from jaxstatic_lint.syntax.lowering.expressions import Expressions


class Patterns(Expressions):
    def pattern(self, node: Node) -> ast.pattern:
        if kind(node) in ("MatchValue", "MatchSingleton"):
            value: Any = self.expression(node.value)
            lowered = ast.MatchValue(value) if kind(node) == "MatchValue" else ast.MatchSingleton(value.value)
            return ast.copy_location(lowered, value)
        return self.parenthesised(node, self._PATTERNS[kind(node)], owns_innermost=kind(node) == "MatchTuple")

    def _capture(self, name: Node) -> str | None:
        if name is None:
            self.take("_")
            return None
        return self.identifier(name)

    def _items(self, nodes: list[Node]) -> list[ast.pattern]:
        items: list[ast.pattern] = []
        for node in nodes:
            if kind(node) == "MatchStar":
                start = self.start()
                self.take("*")
                items.append(self.placed(ast.MatchStar(self._capture(node.name)), start))
            else:
                items.append(self.pattern(node.value))
            self.take_if(node.comma, ",")
        return items

    def _sequence(self, node: Node) -> ast.pattern:
        self.take_if(getattr(node, "lbracket", None), "[")
        sequence = ast.MatchSequence(self._items(node.patterns))
        self.take_if(getattr(node, "rbracket", None), "]")
        return sequence

    def _mapping(self, node: Node) -> ast.pattern:
        mapping = ast.MatchMapping([], [], None)
        self.take("{")
        for element in node.elements:
            mapping.keys.append(self.expression(element.key))
            self.take(":")
            mapping.patterns.append(self.pattern(element.pattern))
            self.take_any(",")
        if self.take_if(node.rest, "**"):
            mapping.rest = self.identifier(node.rest)
            self.take_any(",")
        self.take("}")
        return mapping

    def _instance(self, node: Node) -> ast.pattern:
        owner = self.expression(node.cls)
        self.take("(")
        instance = ast.MatchClass(owner, self._items(node.patterns), [], [])
        for element in node.kwds:
            instance.kwd_attrs.append(self.identifier(element.key))
            self.take("=")
            instance.kwd_patterns.append(self.pattern(element.pattern))
            self.take_any(",")
        self.take(")")
        return instance

    def _as(self, node: Node) -> ast.pattern:
        inner = None
        if node.pattern is not None:
            inner = self.pattern(node.pattern)
            self.take("as")
        return ast.MatchAs(inner, self._capture(node.name))

    def _alternatives(self, node: Node) -> ast.pattern:
        alternatives = ast.MatchOr([])
        for element in node.patterns:
            alternatives.patterns.append(self.pattern(element.pattern))
            self.take_if(element.separator, "|")
        return alternatives

    _PATTERNS: ClassVar[dict[str, Callable[[Any, Node], ast.pattern]]] = {
        "MatchList": _sequence,
        "MatchTuple": _sequence,
        "MatchMapping": _mapping,
        "MatchClass": _instance,
        "MatchAs": _as,
        "MatchOr": _alternatives,
    }
