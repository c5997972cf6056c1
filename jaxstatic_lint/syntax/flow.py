"""Where the value of an expression goes, as far as one file shows it."""

from __future__ import annotations

import ast
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from jaxstatic_lint.syntax.names import Function, Names

_ARRAY_METHODS = ("sum", "mean", "max", "min", "any", "all", "dot", "astype", "reshape", "ravel", "squeeze")


class Use(NamedTuple):
    """`node` holds the value, and `user` is what takes it. For a keyword argument, that is the call."""

    node: ast.AST
    user: ast.AST
    keyword: str | None = None


def uses_of(names: Names, starts: Iterable[ast.AST], *, through_arithmetic: bool = False) -> Iterator[Use]:
    """Follows variables, conditional expressions and calls of the file's own functions."""
    pending, seen = list(starts), set()
    while pending:
        node = pending.pop()
        if node in seen:
            continue
        seen.add(node)
        user = names.parents[node]
        use = Use(node, names.parents[user], user.arg) if isinstance(user, ast.keyword) else Use(node, user)
        onward = _onward(names, use, through_arithmetic)
        if onward is None:
            yield use
        else:
            pending += onward


def reads_of(names: Names, target: ast.AST) -> list[ast.AST]:
    """The reads of a parameter, or of the variables in an assignment's target."""
    if isinstance(target, ast.arg):
        return [*names.references(target, target.arg), *names.updates(target, target.arg)]
    variables = (part for part in ast.walk(target) if isinstance(part, ast.Name))
    return [read for v in variables for read in (*names.references(v, v.id), *names.updates(v, v.id))]


def _onward(names: Names, use: Use, through_arithmetic: bool) -> list[ast.AST] | None:
    match use.user:
        case ast.Assign(targets=[ast.Name() as target]) | ast.AnnAssign(target=ast.Name() as target):
            return reads_of(names, target)
        case ast.IfExp(test=test) if use.node is not test:
            return [use.user]
        case ast.Call() as call if parameter := _receiving_parameter(names, call, use):
            return reads_of(names, parameter)
        case ast.BinOp() | ast.UnaryOp(op=ast.USub() | ast.UAdd() | ast.Invert()) if through_arithmetic:
            return [use.user]
        case ast.AugAssign(target=ast.Name() as target) if through_arithmetic:
            return reads_of(names, target)
    return None


def _receiving_parameter(names: Names, call: ast.Call, use: Use) -> ast.arg | None:
    function = names.function(call.func)
    if function is None or getattr(function, "decorator_list", None):
        return None
    declared = function.args
    if use.keyword:
        return next((p for p in (*declared.args, *declared.kwonlyargs) if p.arg == use.keyword), None)
    if any(isinstance(argument, ast.Starred) for argument in call.args):
        return None
    pairs = zip(call.args, (*declared.posonlyargs, *declared.args), strict=False)
    return next((parameter for argument, parameter in pairs if argument is use.node), None)


def enclosing_functions(names: Names, node: ast.AST) -> Iterator[Function]:
    """Innermost first."""
    while node is not names.tree:
        node = names.scope(node)
        if isinstance(node, Function):
            yield node


def stays_in_jax(names: Names, node: ast.AST) -> bool:
    """Whether the value meets only arithmetic, JAX and `return`, so that a tracer can stand in for it."""
    pending = [node]
    seen: set[Use] = set()
    while pending:
        uses = set(uses_of(names, [pending.pop()], through_arithmetic=True)) - seen
        seen |= uses
        for use in uses:
            match use.user:
                case ast.Tuple() | ast.List() | ast.Dict() | ast.Compare():
                    pending.append(use.user)
                case ast.Subscript(ctx=ast.Load()):
                    pending.append(use.user)
                case ast.Attribute(attr=method) if method in _ARRAY_METHODS and isinstance(
                    names.parents[use.user], ast.Call
                ):
                    pending.append(names.parents[use.user])
                case ast.Assign(targets=[ast.Tuple() as target]):
                    pending += reads_of(names, target)
                case ast.Call() as call if use.node is not call.func and is_jax_call(names, call):
                    pass
                case ast.Return() | ast.Lambda() | ast.Attribute(attr="shape" | "ndim" | "dtype" | "size"):
                    pass
                case _:
                    return False
    return True


def is_jax_call(names: Names, node: ast.AST) -> bool:
    """A function of JAX, or an update such as `x.at[i].set(...)`."""
    match node:
        case ast.Call(func=ast.Attribute(value=ast.Subscript(value=ast.Attribute(attr="at")))):
            return True
    return names.called(node).startswith("jax.")
