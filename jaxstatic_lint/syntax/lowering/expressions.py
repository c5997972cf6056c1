"""Expressions. Each method takes its node's tokens in order, and `expression` places the result."""

from __future__ import annotations

import ast
from collections.abc import Callable
from typing import Any, ClassVar, TypeVar

from jaxstatic_lint.syntax.lowering.cursor import Node, kind
from jaxstatic_lint.syntax.lowering.literals import Literals
from jaxstatic_lint.syntax.lowering.operators import BINARY, BOOLEAN, COMPARISON, UNARY

_Ast = TypeVar("_Ast", bound=ast.AST)

_SINGLETONS = {"None": None, "True": True, "False": False}


class Expressions(Literals):
    def expression(self, node: Node) -> ast.expr:
        lower = self._EXPRESSIONS.get(kind(node))
        if lower is None:
            raise self.invalid()
        return self.parenthesised(node, lower, owns_innermost=kind(node) in ("Tuple", "GeneratorExp"))

    def parenthesised(self, node: Node, lower: Callable[[Any, Node], _Ast], *, owns_innermost: bool) -> _Ast:
        """A node's position leaves out the parentheses around it, unless they are part of its syntax."""
        count = len(node.lpar)
        own = min(count, owns_innermost)
        self.take(*"(" * (count - own))
        start = self.start()
        self.take(*"(" * own)
        lowered = lower(self, node)
        self.take(*")" * own)
        self.placed(lowered, start)
        self.take(*")" * (count - own))
        return lowered

    def optional(self, node: Node) -> ast.expr | None:
        return None if node is None else self.expression(node)

    def target(self, node: Node, context: type[ast.expr_context] = ast.Store) -> Any:
        lowered = self.expression(node)
        pending = [lowered]
        while pending:
            part = pending.pop()
            if not isinstance(
                part, ast.Name | ast.Attribute | ast.Subscript | ast.Starred | ast.Tuple | ast.List
            ):
                raise self.invalid("cannot assign to or delete this expression")
            part.ctx = context()
            pending += [part.value] if isinstance(part, ast.Starred) else getattr(part, "elts", [])
        return lowered

    def annotation(self, node: Node, token: str) -> ast.expr | None:
        return self.expression(node.annotation) if self.take_if(node, token) else None

    def arguments(self, nodes: list[Node]) -> tuple[list[ast.expr], list[ast.keyword]]:
        positional, keywords = [], []
        for node in nodes:
            start = self.start()
            if node.keyword is not None or node.star == "**":
                name = node.keyword and self.identifier(node.keyword)
                self.take("=" if name else "**")
                keywords.append(self.placed(ast.keyword(name, self.expression(node.value)), start))
            else:
                positional.append(self._maybe_starred(node.star, node.value))
            self.take_if(node.comma, ",")
        return positional, keywords

    def parameters(self, node: Node) -> ast.arguments:
        only_positional = [self._parameter(parameter) for parameter in node.posonly_params]
        if self.take_if(node.posonly_ind, "/"):
            self.take_any(",")
        ordinary = [self._parameter(parameter) for parameter in node.params]
        variadic = None
        if self.take_if(node.star_arg, "*"):
            variadic = self._parameter(node.star_arg)[0] if kind(node.star_arg) == "Param" else None
            self.take_any(",")
        only_keyword = [self._parameter(parameter) for parameter in node.kwonly_params]
        return ast.arguments(
            posonlyargs=[parameter for parameter, _ in only_positional],
            args=[parameter for parameter, _ in ordinary],
            vararg=variadic,
            kwonlyargs=[parameter for parameter, _ in only_keyword],
            kw_defaults=[default for _, default in only_keyword],
            kwarg=self._parameter(node.star_kwarg)[0] if self.take_if(node.star_kwarg, "**") else None,
            defaults=[default for _, default in only_positional + ordinary if default],
        )

    def _parameter(self, node: Node) -> tuple[ast.arg, ast.expr | None]:
        start = self.start()
        parameter = self.placed(
            ast.arg(self.identifier(node.name), self.annotation(node.annotation, ":")), start
        )
        default = self.expression(node.default) if self.take_if(node.default, "=") else None
        self.take_any(",")
        return parameter, default

    def _maybe_starred(self, star: str | None, value: Node) -> ast.expr:
        if not star:
            return self.expression(value)
        start = self.start()
        self.take("*")
        return self.placed(ast.Starred(self.expression(value), ast.Load()), start)

    def _name(self, node: Node) -> ast.expr:
        name = self.identifier(node)
        return ast.Constant(_SINGLETONS[name]) if node.value in _SINGLETONS else ast.Name(name, ast.Load())

    def _ellipsis(self, node: Node) -> ast.expr:
        self.take("...")
        return ast.Constant(...)

    def _attribute(self, node: Node) -> ast.expr:
        value = self.expression(node.value)
        self.take(".")
        return ast.Attribute(value, self.identifier(node.attr), ast.Load())

    def _subscript(self, node: Node) -> ast.expr:
        value = self.expression(node.value)
        self.take("[")
        start = self.start()
        items, has_comma = [], False
        for element in node.slice:
            index = element.slice
            items.append(
                self._slice(index) if kind(index) == "Slice" else self._maybe_starred(index.star, index.value)
            )
            has_comma |= self.take_if(element.comma, ",")
        is_tuple = has_comma or isinstance(items[0], ast.Starred)
        whole = self.placed(ast.Tuple(items, ast.Load()), start) if is_tuple else items[0]
        self.take("]")
        return ast.Subscript(value, whole, ast.Load())

    def _slice(self, node: Node) -> ast.expr:
        start = self.start()
        lower = self.optional(node.lower)
        self.take(":")
        upper = self.optional(node.upper)
        self.take_if(node.second_colon, ":")
        return self.placed(ast.Slice(lower, upper, self.optional(node.step)), start)

    def _call(self, node: Node) -> ast.expr:
        function = self.expression(node.func)
        opening = self.start()
        self.take("(")
        positional, keywords = self.arguments(node.args)
        self.take(")")
        if positional and kind(first := node.args[0].value) == "GeneratorExp" and not first.lpar:
            self.placed(positional[0], opening)
        return ast.Call(function, positional, keywords)

    def _unary(self, node: Node) -> ast.expr:
        token, operator = UNARY[kind(node.operator)]
        self.take(token)
        return ast.UnaryOp(operator(), self.expression(node.expression))

    def _binary(self, node: Node) -> ast.expr:
        token, operator = BINARY[kind(node.operator)]
        left = self.expression(node.left)
        self.take(token)
        return ast.BinOp(left, operator(), self.expression(node.right))

    def _boolean(self, node: Node) -> ast.expr:
        name = kind(node.operator)
        token, operator = BOOLEAN[name]
        later = [node.right]
        while (
            kind(node.left) == "BooleanOperation" and kind(node.left.operator) == name and not node.left.lpar
        ):
            node = node.left
            later.append(node.right)
        values = [self.expression(node.left)]
        for operand in reversed(later):
            self.take(token)
            values.append(self.expression(operand))
        return ast.BoolOp(operator(), values)

    def _comparison(self, node: Node) -> ast.expr:
        comparison = ast.Compare(self.expression(node.left), [], [])
        for link in node.comparisons:
            words, operator = COMPARISON[kind(link.operator)]
            self.take(*words.split())
            comparison.ops.append(operator())
            comparison.comparators.append(self.expression(link.comparator))
        return comparison

    def _conditional(self, node: Node) -> ast.expr:
        body = self.expression(node.body)
        self.take("if")
        test = self.expression(node.test)
        self.take("else")
        return ast.IfExp(test, body, self.expression(node.orelse))

    def _lambda(self, node: Node) -> ast.expr:
        self.take("lambda")
        parameters = self.parameters(node.params)
        self.take(":")
        return ast.Lambda(parameters, self.expression(node.body))

    def _named(self, node: Node) -> ast.expr:
        target = self.target(node.target)
        self.take(":=")
        return ast.NamedExpr(target, self.expression(node.value))

    def _await(self, node: Node) -> ast.expr:
        self.take("await")
        return ast.Await(self.expression(node.expression))

    def _yield(self, node: Node) -> ast.expr:
        self.take("yield")
        if kind(node.value) != "From":
            return ast.Yield(self.optional(node.value))
        self.take("from")
        return ast.YieldFrom(self.expression(node.value.item))

    def _starred(self, node: Node) -> ast.expr:
        return self._maybe_starred("*", node.value)

    def _elements(self, node: Node, brackets: str = "") -> list[ast.expr]:
        self.take(*brackets[:1])
        items = []
        for element in node.elements:
            items.append(self.expression(element if kind(element) == "StarredElement" else element.value))
            self.take_if(element.comma, ",")
        self.take(*brackets[1:])
        return items

    def _tuple(self, node: Node) -> ast.expr:
        return ast.Tuple(self._elements(node), ast.Load())

    def _list(self, node: Node) -> ast.expr:
        return ast.List(self._elements(node, "[]"), ast.Load())

    def _set(self, node: Node) -> ast.expr:
        return ast.Set(self._elements(node, "{}"))

    def _dict(self, node: Node) -> ast.expr:
        display = ast.Dict([], [])
        self.take("{")
        for element in node.elements:
            key = self.optional(getattr(element, "key", None))
            self.take(":" if key else "**")
            display.keys.append(key)
            display.values.append(self.expression(element.value))
            self.take_if(element.comma, ",")
        self.take("}")
        return display

    def _generators(self, node: Node) -> list[ast.comprehension]:
        generators = []
        while node is not None:
            is_async = self.take_if(node.asynchronous, "async")
            self.take("for")
            target = self.target(node.target)
            self.take("in")
            generators.append(ast.comprehension(target, self.expression(node.iter), [], int(is_async)))
            for condition in node.ifs:
                self.take("if")
                generators[-1].ifs.append(self.expression(condition.test))
            node = node.inner_for_in
        return generators

    def _comprehension(self, node: Node) -> ast.expr:
        brackets = {"ListComp": "[]", "SetComp": "{}", "GeneratorExp": ""}[kind(node)]
        self.take(*brackets[:1])
        if kind(node.elt) == "StarredElement":
            raise self.invalid("iterable unpacking cannot be used in comprehension")
        comprehension: ast.expr = getattr(ast, kind(node))(
            self.expression(node.elt), self._generators(node.for_in)
        )
        self.take(*brackets[1:])
        return comprehension

    def _dict_comprehension(self, node: Node) -> ast.expr:
        self.take("{")
        key = self.expression(node.key)
        self.take(":")
        comprehension = ast.DictComp(key, self.expression(node.value), self._generators(node.for_in))
        self.take("}")
        return comprehension

    _EXPRESSIONS: ClassVar[dict[str, Callable[[Any, Node], ast.expr]]] = {
        **dict.fromkeys(["Integer", "Float", "Imaginary"], Literals.number),
        **dict.fromkeys(["SimpleString", "ConcatenatedString", "FormattedString"], Literals.string),
        **dict.fromkeys(["ListComp", "SetComp", "GeneratorExp"], _comprehension),
        "Name": _name,
        "Ellipsis": _ellipsis,
        "Attribute": _attribute,
        "Subscript": _subscript,
        "Call": _call,
        "UnaryOperation": _unary,
        "BinaryOperation": _binary,
        "BooleanOperation": _boolean,
        "Comparison": _comparison,
        "IfExp": _conditional,
        "Lambda": _lambda,
        "NamedExpr": _named,
        "Await": _await,
        "Yield": _yield,
        "StarredElement": _starred,
        "Tuple": _tuple,
        "List": _list,
        "Set": _set,
        "Dict": _dict,
        "DictComp": _dict_comprehension,
    }
