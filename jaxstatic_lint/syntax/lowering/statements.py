"""Statements, and the way in: `lower_module`."""

from __future__ import annotations

import ast
import sys
from collections.abc import Callable, Sequence
from typing import Any, ClassVar

from jaxstatic_lint.syntax.lowering.cursor import Mark, Node, is_present, kind
from jaxstatic_lint.syntax.lowering.guard import parse_with_libcst
from jaxstatic_lint.syntax.lowering.literals import templates_as_f_strings
from jaxstatic_lint.syntax.lowering.operators import BINARY
from jaxstatic_lint.syntax.lowering.patterns import Patterns


def lower_module(text: str) -> tuple[ast.Module, tuple[int, int]]:
    """The tree, and the oldest Python known to have its syntax. It needs a deep stack."""
    module = parse_with_libcst(templates_as_f_strings(text))
    visitor = _Statements(text)
    tree = ast.Module(visitor.statements(module.body), [])
    visitor.start()
    if visitor.offset < len(text):
        raise visitor.invalid()
    return tree, visitor.needs


class _Statements(Patterns):
    def statements(self, nodes: Sequence[Node]) -> list[ast.stmt]:
        lowered = []
        for node in nodes:
            if kind(node) == "SimpleStatementLine":
                lowered += self.statements(node.body)
                continue
            lower = self._STATEMENTS.get(kind(node))
            if lower is None:
                raise self.invalid()
            decorators = []
            for decorator in getattr(node, "decorators", ()):
                self.take("@")
                decorators.append(self.expression(decorator.decorator))
            start = self.start()
            statement = self.placed(lower(self, node), start)
            if isinstance(statement, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
                statement.decorator_list = decorators
            lowered.append(statement)
            self.take_any(";")
        return lowered

    def _block(self, node: Node) -> list[ast.stmt]:
        self.take(":")
        return self.statements(node.body)

    def _clause(self, node: Node, keyword: str) -> list[ast.stmt]:
        return self._block(node.body) if self.take_if(node, keyword) else []

    def _as_name(self, node: Node) -> str | None:
        return self.identifier(node.name) if self.take_if(node, "as") else None

    def _keyword_only(self, node: Node) -> ast.stmt:
        self.take(kind(node).lower())
        statement: ast.stmt = getattr(ast, kind(node))()
        return statement

    def _expression_statement(self, node: Node) -> ast.stmt:
        return ast.Expr(self.expression(node.value))

    def _return(self, node: Node) -> ast.stmt:
        self.take("return")
        return ast.Return(self.optional(node.value))

    def _raise(self, node: Node) -> ast.stmt:
        self.take("raise")
        error = self.optional(node.exc)
        return ast.Raise(
            error, self.expression(node.cause.item) if self.take_if(node.cause, "from") else None
        )

    def _assert(self, node: Node) -> ast.stmt:
        self.take("assert")
        test = self.expression(node.test)
        return ast.Assert(test, self.expression(node.msg) if self.take_if(node.msg, ",") else None)

    def _delete(self, node: Node) -> ast.stmt:
        self.take("del")
        target = self.target(node.target, ast.Del)
        return ast.Delete(target.elts if kind(node.target) == "Tuple" and not node.target.lpar else [target])

    def _declaration(self, node: Node) -> ast.stmt:
        self.take(kind(node).lower())
        names = []
        for item in node.names:
            names.append(self.identifier(item.name))
            self.take_any(",")
        return ast.Global(names) if kind(node) == "Global" else ast.Nonlocal(names)

    def _assign(self, node: Node) -> ast.stmt:
        targets = []
        for item in node.targets:
            targets.append(self.target(item.target))
            self.take("=")
        return ast.Assign(targets, self.expression(node.value))

    def _annotated(self, node: Node) -> ast.stmt:
        target = self.target(node.target)
        self.take(":")
        annotation = self.expression(node.annotation.annotation)
        value = self.expression(node.value) if self.take_if(node.value, "=") else None
        return ast.AnnAssign(
            target, annotation, value, int(kind(node.target) == "Name" and not node.target.lpar)
        )

    def _augmented(self, node: Node) -> ast.stmt:
        token, operator = BINARY[kind(node.operator).removesuffix("Assign")]
        target = self.target(node.target)
        self.take(token + "=")
        return ast.AugAssign(target, operator(), self.expression(node.value))

    def _dotted_name(self, node: Node) -> str:
        if kind(node) == "Name":
            return self.identifier(node)
        owner = self._dotted_name(node.value)
        self.take(".")
        return f"{owner}.{self.identifier(node.attr)}"

    def _aliases(self, nodes: Node) -> list[ast.alias]:
        if kind(nodes) == "ImportStar":
            start = self.start()
            self.take("*")
            return [self.placed(ast.alias("*"), start)]
        aliases = []
        for node in nodes:
            start = self.start()
            aliases.append(
                self.placed(ast.alias(self._dotted_name(node.name), self._as_name(node.asname)), start)
            )
            self.take_any(",")
        return aliases

    def _import(self, node: Node) -> ast.stmt:
        if kind(node).startswith("Lazy"):
            self.require(3, 15)
            self.take("lazy")
        if not kind(node).endswith("From"):
            self.take("import")
            return ast.Import(self._aliases(node.names))
        self.take("from", *"." * len(node.relative))
        module = node.module and self._dotted_name(node.module)
        self.take("import")
        self.take_if(node.lpar, "(")
        aliases = self._aliases(node.names)
        self.take_if(node.rpar, ")")
        return ast.ImportFrom(module, aliases, len(node.relative))

    def _skip_type_parameters(self, node: Node) -> None:
        if not self.take_if(node, "["):
            return
        self.require(3, 12)
        for item in node.params:
            self.take(
                {"TypeVarTuple": "*", "ParamSpec": "**"}.get(kind(item.param), ""), item.param.name.value
            )
            if self.take_if(getattr(item.param, "bound", None), ":"):
                self.expression(item.param.bound)
            if self.take_if(item.default, "="):
                self.require(3, 13)
                self.take(item.star or "")
                self.expression(item.default)
            self.take_any(",")
        self.take("]")

    def _type_alias(self, node: Node) -> ast.stmt:
        self.require(3, 12)
        self.take("type")
        name = self.target(node.name)
        self._skip_type_parameters(node.type_parameters)
        self.take("=")
        value = self.expression(node.value)
        if sys.version_info >= (3, 12):
            return ast.TypeAlias(name, [], value)
        return ast.Assign([name], value)

    def _function(self, node: Node) -> ast.stmt:
        build = ast.AsyncFunctionDef if self.take_if(node.asynchronous, "async") else ast.FunctionDef
        self.take("def")
        name = self.identifier(node.name)
        self._skip_type_parameters(node.type_parameters)
        self.take("(")
        parameters = self.parameters(node.params)
        self.take(")")
        returns = self.annotation(node.returns, "->")
        return _definition(build, name=name, args=parameters, returns=returns, body=self._block(node.body))

    def _class(self, node: Node) -> ast.stmt:
        self.take("class")
        name = self.identifier(node.name)
        self._skip_type_parameters(node.type_parameters)
        self.take_if(node.lpar, "(")
        bases, keywords = self.arguments([*node.bases, *node.keywords])
        self.take_if(node.rpar, ")")
        return _definition(
            ast.ClassDef, name=name, bases=bases, keywords=keywords, body=self._block(node.body)
        )

    def _if(self, node: Node) -> ast.stmt:
        chain: list[tuple[ast.If, Mark]] = []
        while kind(node) == "If":
            start = self.start()
            self.take("elif" if chain else "if")
            chain.append((ast.If(self.expression(node.test), self._block(node.body), []), start))
            node = node.orelse
        rest = self._clause(node, "else")
        for branch, start in reversed(chain):
            branch.orelse, rest = rest, [self.placed(branch, start)]
        return rest[0]

    def _while(self, node: Node) -> ast.stmt:
        self.take("while")
        return ast.While(
            self.expression(node.test), self._block(node.body), self._clause(node.orelse, "else")
        )

    def _for(self, node: Node) -> ast.stmt:
        build = ast.AsyncFor if self.take_if(node.asynchronous, "async") else ast.For
        self.take("for")
        target = self.target(node.target)
        self.take("in")
        return build(
            target, self.expression(node.iter), self._block(node.body), self._clause(node.orelse, "else")
        )

    def _with(self, node: Node) -> ast.stmt:
        build = ast.AsyncWith if self.take_if(node.asynchronous, "async") else ast.With
        self.take("with")
        self.take_if(node.lpar, "(")
        items = []
        for item in node.items:
            manager = self.expression(item.item)
            target = self.target(item.asname.name) if self.take_if(item.asname, "as") else None
            items.append(ast.withitem(manager, target))
            self.take_any(",")
        self.take_if(node.rpar, ")")
        return build(items, self._block(node.body))

    def _try(self, node: Node) -> ast.stmt:
        is_star = kind(node) == "TryStar"
        self.take("try")
        body = self._block(node.body)
        handlers = []
        for handler in node.handlers:
            start = self.start()
            self.take("except", "*" if is_star else "")
            if kind(handler.type) == "Tuple" and not handler.type.lpar:
                self.require(3, 14)
                if is_present(handler.name):
                    raise self.invalid("multiple exception types must be parenthesized when using 'as'")
            caught, name = self.optional(handler.type), self._as_name(handler.name)
            handlers.append(self.placed(ast.ExceptHandler(caught, name, self._block(handler.body)), start))
        build = ast.TryStar if is_star else ast.Try
        return build(
            body, handlers, self._clause(node.orelse, "else"), self._clause(node.finalbody, "finally")
        )

    def _match(self, node: Node) -> ast.stmt:
        self.take("match")
        statement = ast.Match(self.expression(node.subject), [])
        self.take(":")
        for case in node.cases:
            self.take("case")
            pattern = self.pattern(case.pattern)
            guard = self.expression(case.guard) if self.take_if(case.guard, "if") else None
            statement.cases.append(ast.match_case(pattern, guard, self._block(case.body)))
        return statement

    _STATEMENTS: ClassVar[dict[str, Callable[[Any, Node], ast.stmt]]] = {
        **dict.fromkeys(["Pass", "Break", "Continue"], _keyword_only),
        **dict.fromkeys(["Global", "Nonlocal"], _declaration),
        **dict.fromkeys(["Import", "ImportFrom", "LazyImport", "LazyImportFrom"], _import),
        **dict.fromkeys(["Try", "TryStar"], _try),
        "Expr": _expression_statement,
        "Return": _return,
        "Raise": _raise,
        "Assert": _assert,
        "Del": _delete,
        "Assign": _assign,
        "AnnAssign": _annotated,
        "AugAssign": _augmented,
        "TypeAlias": _type_alias,
        "FunctionDef": _function,
        "ClassDef": _class,
        "If": _if,
        "While": _while,
        "For": _for,
        "With": _with,
        "Match": _match,
    }


def _definition(build: type[ast.stmt], **fields: Any) -> ast.stmt:
    if "type_params" in build._fields:
        fields["type_params"] = []
    return build(**fields)
