"""The shape and dtype of an operator's result, and of the functions that do the same."""

from __future__ import annotations

import ast
from collections.abc import Sequence
from typing import TYPE_CHECKING

from jaxstatic_lint.engine import Value
from jaxstatic_lint.tracing.avals import dtypes, outer_products, shapes, sizes
from jaxstatic_lint.tracing.avals.aval import Aval
from jaxstatic_lint.tracing.avals.mismatches import DtypeRefusal
from jaxstatic_lint.tracing.values import operands

if TYPE_CHECKING:
    from jaxstatic_lint.tracing.context import Machine

SIGNS: dict[type, str] = {
    ast.Add: "+",
    ast.Sub: "-",
    ast.Mult: "*",
    ast.Div: "/",
    ast.FloorDiv: "//",
    ast.Mod: "%",
    ast.Pow: "**",
    ast.LShift: "<<",
    ast.RShift: ">>",
    ast.BitOr: "|",
    ast.BitAnd: "&",
    ast.BitXor: "^",
    ast.MatMult: "@",
    ast.Eq: "==",
    ast.NotEq: "!=",
    ast.Lt: "<",
    ast.LtE: "<=",
    ast.Gt: ">",
    ast.GtE: ">=",
    ast.USub: "-",
    ast.UAdd: "+",
    ast.Invert: "~",
}
_BITWISE = (ast.BitAnd, ast.BitOr, ast.BitXor, ast.Invert, ast.LShift, ast.RShift)
_COUNTS_BOOLEANS = (ast.FloorDiv, ast.Mod, ast.Pow, ast.LShift, ast.RShift)


def result(vm: Machine, operator: type, values: Sequence[Value], is_numpy: bool, node: ast.AST) -> Aval:
    """Raises `Refusal` if the operands do not fit."""
    is_x64 = is_numpy or dtypes.x64(vm)
    avals = [operands.described(value, is_x64) for value in values]
    if operator is ast.MatMult:
        shape = shapes.matmul(avals[0], avals[1])
    else:
        shape = outer_products.marked(vm, node, avals, shapes.broadcast(*avals))
    if issubclass(operator, ast.cmpop):
        return shape.with_dtype("bool", False)
    _check_dtypes(operator, values, avals, is_numpy)
    if (
        operator is ast.Pow
        and not is_numpy
        and sizes.number(values[1]) is not None
        and avals[0].kind != "bool"
    ):
        return avals[0]
    dtype, is_weak = shapes.promoted(avals, is_x64)
    if operator is ast.Div:
        dtype = dtypes.inexact(dtype, is_x64)
    elif operator in _COUNTS_BOOLEANS and any(aval.kind == "bool" for aval in avals):
        dtype, is_weak = "int" if dtype == "bool" else dtypes.kind(dtype), None
    elif operator is ast.Pow and avals[1].kind == "int" and dtype != avals[0].dtype:
        dtype, is_weak = dtypes.kind(dtype), None
    if is_numpy:
        return shape.with_dtype(dtypes.as_in_numpy(dtype, [(a.dtype, a.is_weak) for a in avals]), False)
    is_sure = operator not in (ast.Pow, ast.FloorDiv, ast.Mod, ast.MatMult) or not is_weak
    return shape.with_dtype(dtype, is_weak if is_sure else None)


def _check_dtypes(operator: type, values: Sequence[Value], avals: Sequence[Aval], is_numpy: bool) -> None:
    kinds = [aval.kind for aval in avals]
    if "key" in kinds:
        advice = "derive keys with `jax.random.split` or `jax.random.fold_in`"
        raise DtypeRefusal("TypeError ValueError", "does no arithmetic on a PRNG key", advice=advice)
    if operator in _BITWISE and (wrong := [aval for aval in avals if aval.kind in ("float", "complex")]):
        advice = "make it a mask with a comparison or `.astype(bool)`; put comparisons in parentheses"
        raise DtypeRefusal("TypeError", f"takes only booleans and integers, not {wrong[0]}", advice=advice)
    if operator in (ast.Sub, ast.USub) and set(kinds) == {"bool"}:
        advice = "use `~` or `^` on masks, or convert them with `.astype(int)`"
        raise DtypeRefusal("TypeError", f"does not take booleans such as {avals[0]}", advice=advice)
    if operator is ast.Pow and kinds[0] == "int" and (sizes.number(values[1]) or 0) < 0:
        problem = f"cannot raise the integers {avals[0]} to a negative power"
        raise DtypeRefusal("ValueError" if is_numpy else "TypeError", problem, advice="use a float exponent")
