"""Where a file's text names a transform, found by LibCST without running the analysis."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import libcst
from libcst.helpers import get_full_name_for_node
from libcst.metadata import MetadataWrapper, PositionProvider, QualifiedNameProvider, QualifiedNameSource

from jaxstatic_lint.findings import Position, Span
from jaxstatic_lint.syntax.lowering.guard import parse_with_libcst
from jaxstatic_lint.syntax.source import SourceText
from jaxstatic_lint.syntax.stack import with_deep_stack

_STATIC_OPTIONS = ("static_argnums", "static_argnames", "static_broadcasted_argnums")


class WrittenSite(NamedTuple):
    """`expression` is the transform's call or bare name. `span` is that, or the decorator around it."""

    span: Span
    expression: Span
    transform: str
    function: str
    static: tuple[str, ...]


def written_sites(source: SourceText, transform_named: Callable[[str], str]) -> list[WrittenSite]:
    """`transform_named` gives the transform that a dotted name stands for, or "". Raises `TextError`."""

    def visit() -> list[WrittenSite]:
        visitor = _SiteVisitor(source, transform_named)
        MetadataWrapper(parse_with_libcst(source.text), unsafe_skip_copy=True).visit(visitor)
        return visitor.sites

    return with_deep_stack(visit)


class _SiteVisitor(libcst.CSTVisitor):
    METADATA_DEPENDENCIES = (PositionProvider, QualifiedNameProvider)

    def __init__(self, source: SourceText, transform_named: Callable[[str], str]) -> None:
        self.sites: list[WrittenSite] = []
        self._source = source
        self._transform_named = transform_named
        self._decorators: set[libcst.BaseExpression] = set()

    def visit_FunctionDef(self, node: libcst.FunctionDef) -> None:
        positional = [part.name.value for part in (*node.params.posonly_params, *node.params.params)]
        for decorator in node.decorators:
            self._decorators.add(decorator.decorator)
            self._note(decorator, decorator.decorator, node.name.value, positional)

    def visit_Call(self, node: libcst.Call) -> None:
        if node not in self._decorators:
            self._note(node, node, None, [])

    def _note(
        self, holder: libcst.CSTNode, node: libcst.BaseExpression, function: str | None, positional: list[str]
    ) -> None:
        callee, arguments = (node.func, list(node.args)) if isinstance(node, libcst.Call) else (node, [])
        if arguments and "functools.partial" in self._imported_as(callee):
            callee = arguments.pop(0).value
        transform = next(filter(None, map(self._transform_named, self._imported_as(callee))), "")
        if not transform:
            return
        if function is None:
            first = arguments[0].value if arguments and arguments[0].keyword is None else None
            is_named = isinstance(first, libcst.Name | libcst.Attribute)
            function = (get_full_name_for_node(first) or "").rpartition(".")[2] if first and is_named else ""
        marked = (arg.value for arg in arguments if arg.keyword and arg.keyword.value in _STATIC_OPTIONS)
        static = tuple(name for value in marked for name in _marked_by(value, positional))
        self.sites.append(WrittenSite(self._span(holder), self._span(node), transform, function, static))

    def _imported_as(self, node: libcst.BaseExpression) -> list[str]:
        is_dotted = isinstance(node, libcst.Name | libcst.Attribute)
        root = node
        while isinstance(root, libcst.Attribute):
            root = root.value
        # LibCST gives `jax.jit(f).lower` the name of the call inside it.
        found = (
            self.get_metadata(QualifiedNameProvider, node, set())
            if is_dotted and isinstance(root, libcst.Name)
            else ()
        )
        return sorted(name.name for name in found if name.source is QualifiedNameSource.IMPORT)

    def _span(self, node: libcst.CSTNode) -> Span:
        extent = self.get_metadata(PositionProvider, node)
        start, end = (Position(place.line, place.column + 1) for place in (extent.start, extent.end))
        return self._source.text_span(start, end)


def _marked_by(value: libcst.BaseExpression, positional: list[str]) -> list[str]:
    if isinstance(value, libcst.Tuple | libcst.List):
        return [name for element in value.elements for name in _marked_by(element.value, positional)]
    if isinstance(value, libcst.Integer):
        return [positional[value.evaluated_value] if value.evaluated_value < len(positional) else value.value]
    return [str(value.evaluated_value)] if isinstance(value, libcst.SimpleString) else []
