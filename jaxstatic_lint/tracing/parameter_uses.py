"""What the body of a function shows a parameter to be, where no argument does."""

from __future__ import annotations

import ast
from typing import NamedTuple

from jaxstatic_lint.engine import Function, words
from jaxstatic_lint.syntax.flow import Use, reads_of, uses_of
from jaxstatic_lint.syntax.names import Names, names_in
from jaxstatic_lint.tracing.table import FUNCTIONS

#: Only arrays have them. An object that merely describes an array has `shape` and `dtype` too.
_ARRAY_ATTRIBUTES = words("T at astype reshape ravel flatten squeeze transpose dot sum mean std var min max")
_DESCRIPTIONS = words("shape ndim dtype size")
#: They would be pointless or wrong for a number.
_OVER_AXES = words(
    "sum mean average std var prod max min argmax argmin cumsum sort norm logsumexp softmax log_softmax "
    "dot vdot inner outer matmul tensordot einsum convolve solve transpose take_along_axis"
)
#: A tuple is made static on purpose, and then given to one of them.
_CONVERSIONS = words("array asarray full full_like")


class DataUse(NamedTuple):
    """`operand` is an operation that takes the parameter, and `evidence` one that wants it to have axes."""

    operand: ast.AST | None
    evidence: ast.AST | None


def data_use(function: Function, parameter: ast.arg) -> DataUse | None:
    """None unless the parameter goes nowhere but into arithmetic and JAX's traced operands."""
    names = names_in(function.scope.source.tree)
    if len(names.local_bindings(parameter.arg, function.node)) != 1:
        return None
    # A value is plain until JAX has computed with it. From then on, no use can need it to be static.
    pending = [(read, True) for read in reads_of(names, parameter)]
    seen: set[tuple[Use, bool]] = set()
    operands: list[ast.AST] = []
    evidence: list[ast.AST] = []
    while pending:
        node, is_plain = pending.pop()
        for use in uses_of(names, [node]):
            if (use, is_plain) in seen:
                continue
            seen.add((use, is_plain))
            role = _role(names, use)
            if role == "other" and is_plain:
                return None
            if role in ("arithmetic", "operand", "axes"):
                operands.append(use.user)
            if role == "axes":
                evidence.append(use.user)
            elif role in ("arithmetic", "operand"):
                pending.append((use.user, is_plain and role == "arithmetic"))
            elif role == "result" and (helper := names.scope(use.node)) is not function.node:
                pending += [(call, is_plain) for call in _calls_of(names, helper, function.node)]
    return DataUse(_first(operands), _first(evidence))


def _first(nodes: list[ast.AST]) -> ast.AST | None:
    return min(
        nodes, key=lambda node: (getattr(node, "lineno", 0), getattr(node, "col_offset", 0)), default=None
    )


def _calls_of(names: Names, helper: ast.AST, caller: ast.AST) -> list[ast.Call]:
    return [n for n in ast.walk(caller) if isinstance(n, ast.Call) and names.function(n.func) is helper]


def _role(names: Names, use: Use) -> str:
    match use.user:
        case ast.BinOp(op=ast.MatMult()):
            return "axes"
        case ast.BinOp(left=ast.Tuple() | ast.List()) | ast.BinOp(right=ast.Tuple() | ast.List()):
            return "other"
        case ast.BinOp(op=ast.Add() | ast.Sub() | ast.Mult()) | ast.UnaryOp(op=ast.USub()):
            return "arithmetic"
        case ast.BinOp(op=ast.Div() | ast.Pow(), left=left) if left is use.node:
            return "arithmetic"
        case ast.Attribute(attr=name) if name in _ARRAY_ATTRIBUTES:
            return "axes"
        case ast.Attribute(attr=name) if name in _DESCRIPTIONS:
            return "description"
        case ast.Subscript(value=value, slice=ast.Tuple()) if value is use.node:
            return "axes"
        case ast.Return() | ast.Lambda():
            return "result"
        case ast.Call() as call if use.node is not call.func:
            return _role_in_call(names, call, use)
    return "other"


def _role_in_call(names: Names, call: ast.Call, use: Use) -> str:
    if isinstance(call.func, ast.Call) and names.called(call.func) == "jax.vmap":
        is_mapped = len(call.func.args) == 1 and not call.func.keywords
        return "axes" if is_mapped else "other"
    name = names.called(call)
    entry, short = FUNCTIONS.get(name), name.rpartition(".")[2]
    if entry is None or (entry["result"] != "array" and short != "einsum") or short in _CONVERSIONS:
        return "other"
    if any(isinstance(argument, ast.Starred) for argument in call.args):
        return "other"
    index = next((index for index, argument in enumerate(call.args) if argument is use.node), None)
    if index is None or (short == "einsum" and index == 0):
        return "other"
    parameter = "".join(entry["positional"][index : index + 1]) or entry["varargs"]
    if parameter in (*entry.get("concrete", ()), "dtype", "axis", "mode", "precision") or index > 2:
        return "other"
    return "axes" if short in _OVER_AXES and (index < 2 or short == "einsum") else "operand"
