"""Rewrites a slice whose start is traced but whose size is fixed."""

from __future__ import annotations

import ast
from collections import Counter

from jaxstatic_lint.findings import Repair
from jaxstatic_lint.fixes.draft import Draft, NoFixError

#: The coefficient of each product of factors.
_Polynomial = Counter[tuple[str, ...]]
_MAX_TERMS = 16


def slice_dynamically(draft: Draft, repair: Repair) -> str:
    subscript = draft.find(repair.target, ast.Subscript)
    window = draft.find(repair.related, ast.Slice)
    if window.lower is None or window.upper is None or window.step is not None:
        raise NoFixError
    start, size = draft.text(window.lower), _size(window.lower, window.upper)
    if repair.name == "ref":
        function = draft.spelling("jax.experimental.pallas.ds", subscript)
        draft.replace_text(window, f"{function}({start}, {size})")
        return f"Slice with `{function}`"
    axes = subscript.slice.elts if isinstance(subscript.slice, ast.Tuple) else [subscript.slice]
    others = [ast.unparse(axis) for axis in axes if axis is not window]
    if not isinstance(subscript.ctx, ast.Load) or not {*others} <= {":", "..."}:
        raise NoFixError
    axis = axes.index(window)
    axis -= len(axes) * ("..." in others[:axis])
    function = draft.spelling("jax.lax.dynamic_slice_in_dim", subscript)
    option = f", axis={axis}" if axis else ""
    draft.replace_text(subscript, f"{function}({draft.text(subscript.value)}, {start}, {size}{option})")
    return f"Slice with `{function}`"


def _size(lower: ast.expr, upper: ast.expr) -> str:
    """`upper - lower`, if some factor cancels out of it: that is what moves the window."""
    start, difference = _expanded(lower), _expanded(upper)
    difference.subtract(start)
    terms = sorted(((factors, count) for factors, count in difference.items() if count), reverse=True)
    left = {factor for factors, _ in terms for factor in factors}
    if not terms or any(count < 0 for _, count in terms) or {f for factors in start for f in factors} <= left:
        raise NoFixError
    return " + ".join(
        " * ".join([str(count)] * (count != 1 or not factors) + [*factors]) for factors, count in terms
    )


def _expanded(node: ast.expr) -> _Polynomial:
    match node:
        case ast.Constant(value=int(number)):
            return Counter({(): number})
        case ast.BinOp(left=left, op=ast.Add() | ast.Sub() as operator, right=right):
            total = _expanded(left)
            (total.update if isinstance(operator, ast.Add) else total.subtract)(_expanded(right))
            return total
        case ast.BinOp(left=left, op=ast.Mult(), right=right):
            product: _Polynomial = Counter()
            second = _expanded(right)
            for factors, count in _expanded(left).items():
                for more, times in second.items():
                    product[tuple(sorted(factors + more))] += count * times
            if len(product) > _MAX_TERMS:
                raise NoFixError
            return product
    is_atom = isinstance(node, ast.Name | ast.Attribute | ast.Subscript | ast.Call)
    return Counter({(ast.unparse(node) if is_atom else f"({ast.unparse(node)})",): 1})
