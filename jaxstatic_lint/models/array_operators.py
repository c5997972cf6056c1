"""Arithmetic, logic and comparisons on arrays."""

from __future__ import annotations

import ast
from typing import TYPE_CHECKING

from jaxstatic_lint.engine.containers import Seq
from jaxstatic_lint.engine.values import (
    NUMBER_KINDS,
    UNKNOWN,
    Static,
    Unknown,
    Value,
    from_truth,
    kind_of,
    truth_of,
)
from jaxstatic_lint.models import arrays

if TYPE_CHECKING:
    from jaxstatic_lint.engine.machine import Machine

_LOGICAL = (ast.BitAnd, ast.BitOr, ast.BitXor, ast.Invert)
_SMOOTH = (ast.Add, ast.Sub, ast.Mult, ast.Div, ast.Pow, ast.MatMult, ast.USub, ast.UAdd)


def operate(
    array: arrays.Array, vm: Machine, operator: ast.AST, other: Value | None, node: ast.AST, flipped: bool
) -> Value:
    kind = type(operator)
    if other is not None and other.is_array and not isinstance(other, arrays.Array):
        return other.operate(vm, operator, array, node, not flipped)
    other_kind = "" if other is None else kind_of(other)
    is_numeric = (
        other is None
        or other_kind in NUMBER_KINDS
        or (isinstance(other, arrays.Array) and other.form >= arrays.LEAF)
    )
    if kind is ast.Eq or kind is ast.NotEq or kind is ast.In:
        if other_kind in ("NoneType", "str") and array.form >= arrays.LEAF and not array.is_numpy:
            return from_truth(truth_of(kind is ast.NotEq))
        may_be_number = (
            type(other) in (Unknown, Static, arrays.Array) and other_kind != "str" and kind is not ast.In
        )
        is_computed = array.form >= arrays.LEAF and not array.is_direct and bool(array.roots)
        if not is_numeric and may_be_number and array.roots:
            return _compared(array, vm, other, node, is_computed)
        if not is_numeric or (array.form < arrays.LEAF and kind is ast.In):
            return UNKNOWN
    elif other_kind in ("str", "NoneType", "bytes") or type(other) is Seq:
        is_repeat = kind is ast.Mult and type(other) is Seq and other.kind in ("list", "tuple")
        if is_repeat and array.roots and array.is_usable(vm, node):
            array.needed(vm, node, ("TypeError",), "conversion", "repeat")
        return UNKNOWN
    if array.is_numpy and not isinstance(other, arrays.Array):
        return _as_numpy(array, other, kind) if is_numeric else UNKNOWN
    if array.is_numpy and isinstance(other, arrays.Array):
        return (
            _as_numpy(array, other, kind)
            if other.is_numpy
            else other.operate(vm, operator, array, node, not flipped)
        )
    if array.form < arrays.LEAF and not is_numeric and kind in (ast.Add, ast.BitOr, ast.Mod):
        # Sequences are added and dicts are merged.
        return _combined_tree(array, vm, other, node)
    operands = (array, other) if isinstance(other, arrays.Array) else (array,)
    result = arrays.derive(vm, operands, node, "", kind in _SMOOTH)
    if not isinstance(result, arrays.Array):
        return result
    is_sure = (
        max(operand.form for operand in operands) == arrays.ARRAY
        and min(o.form for o in operands) >= arrays.LEAF
    )
    is_sure = (is_sure and (is_numeric or not flipped)) or (
        other_kind == "float" and array.form >= arrays.LEAF
    )
    result.form = arrays.ARRAY if is_sure else arrays.LEAF
    result.is_direct = all(o.is_direct or not o.roots for o in operands) and bool(
        array.roots or operands[-1].roots
    )
    result.is_direct &= len(result.roots) < arrays.MAX_ROOTS
    if isinstance(operator, ast.cmpop):
        result.dtype = "bool"
    elif kind in _LOGICAL or (kind is ast.Mult and len(operands) == 2):
        result.dtype = (
            "bool" if is_numeric and all(o.dtype == "bool" for o in operands) and other_kind != "int" else ""
        )
    return _broadcast(array, result, other) if kind is not ast.MatMult and kind is not ast.In else result


def _compared(array: arrays.Array, vm: Machine, other: Value | None, node: ast.AST, is_sure: bool) -> Value:
    """Equality with what may be no number gives a mask, or else a plain bool."""
    result = arrays.derive(
        vm, (array, other) if isinstance(other, arrays.Array) else (array,), node, "", False
    )
    if isinstance(result, arrays.Array):
        result.form, result.dtype, result.is_direct = (
            arrays.LEAF if is_sure else arrays.NOT_NONE,
            "bool",
            False,
        )
    return result


def _broadcast(array: arrays.Array, result: arrays.Array, other: Value | None) -> arrays.Array:
    if other is None or kind_of(other) in NUMBER_KINDS or other is array or getattr(other, "rank", None) == 0:
        return result.with_shape(array.shape, array.rank)
    if isinstance(other, arrays.Array) and (array.rank == 0 or (array.shape and array.shape is other.shape)):
        return result.with_shape(other.shape, other.rank)
    return result.with_shape(None, arrays.SOME_AXES if array.rank or getattr(other, "rank", None) else None)


def _as_numpy(array: arrays.Array, other: Value | None, kind: type) -> Value:
    """NumPy gives a scalar unless an operand has axes."""
    if kind is ast.In:
        return UNKNOWN
    if kind is ast.MatMult or not (array.rank or getattr(other, "rank", None)):
        return arrays.numpy_array(array.born, form=arrays.LEAF)
    result = arrays.numpy_array(array.born)
    result.dtype = (
        "bool" if issubclass(kind, ast.cmpop) or (kind is ast.Invert and array.dtype == "bool") else ""
    )
    return _broadcast(array, result, other)


def _combined_tree(array: arrays.Array, vm: Machine, other: Value | None, node: ast.AST) -> Value:
    if not isinstance(other, arrays.Array):
        return UNKNOWN
    result = arrays.derive(vm, (array, other), node, "")
    if isinstance(result, arrays.Array):
        result.form, result.is_direct = arrays.NOT_NONE, array.is_direct and other.is_direct
    return result
