"""Indexing arrays, and their `.at[...]` updates."""

from __future__ import annotations

import ast
from typing import TYPE_CHECKING

from jaxstatic_lint.engine.arguments import Args
from jaxstatic_lint.engine.containers import Seq
from jaxstatic_lint.engine.objects import Native
from jaxstatic_lint.engine.values import UNKNOWN, Const, Slice, Union, Value, kind_of
from jaxstatic_lint.models import arrays, events

if TYPE_CHECKING:
    from jaxstatic_lint.engine.machine import Machine

UPDATES = frozenset({"set", "add", "subtract", "multiply", "mul", "divide", "power", "min", "max", "apply"})


def _parts(key: Value, node: ast.AST) -> list[tuple[Value, ast.AST]]:
    """Each axis's index, with its expression where that can be told."""
    written = node.slice if isinstance(node, ast.Subscript) else node
    if type(key) is not Seq or key.kind != "tuple":
        return [(key, written)]
    members = key.members()
    is_spelt_out = isinstance(written, ast.Tuple) and len(written.elts) == len(members)
    nodes = written.elts if isinstance(written, ast.Tuple) and is_spelt_out else [written] * len(members)
    return list(zip(members, nodes, strict=True))


def checked_indices(vm: Machine, key: Value, node: ast.AST, on_numpy: bool = False) -> list[arrays.Array]:
    """Report what JAX cannot index with, and return the arrays among the indices."""
    found: list[arrays.Array] = []
    seen = len(vm.events)

    def check(part: Value, written: ast.AST) -> None:
        if type(part) is Slice:
            is_spelt_out = isinstance(written, ast.Slice)
            for bound, field in zip(part.bounds, ("lower", "upper", "step"), strict=True):
                if (bound.is_array or type(bound) is Union) and len(vm.events) == seen:
                    bound.convert(vm, "slice", (is_spelt_out and getattr(written, field)) or written)
        elif isinstance(part, arrays.Array):
            found.append(part)
            if on_numpy:
                part.convert(vm, "numpy", written)
            elif part.roots and part.dtype == "bool" and part.is_usable(vm, written):
                raises = (events.MASK_ERROR,) if part.rank else (events.MASK_ERROR, "TypeError")
                part.needed(vm, written, raises, "mask")

    for part, written in _parts(key, node):
        if type(part) is Union:
            known = len(found)
            vm.visit_each(part, lambda option, written=written: check(option, written))  # type: ignore[misc]
            del found[known:]
        elif type(part) is not Const:
            check(part, written)
    return found


def indexed(vm: Machine, array: arrays.Array, key: Value, node: ast.AST) -> Value:
    seen = len(vm.events)
    indices = checked_indices(vm, key, node, array.is_numpy)
    if len(vm.events) > seen:
        return UNKNOWN
    if array.is_numpy:
        if kind_of(key) == "int" and (array.rank or 0) > 1:
            return arrays.numpy_array(vm.heap.clock, (array.rank or 0) - 1)
        has_axes = type(key) is Slice or (type(key) is Seq and any(type(p) is Slice for p in key.members()))
        return arrays.numpy_array(vm.heap.clock, arrays.SOME_AXES) if has_axes else UNKNOWN
    is_numeric = bool(indices) or (type(key) is Seq and any(type(part) is Slice for part in key.members()))
    if array.form < arrays.LEAF and not is_numeric:
        part = array.part(arrays.NOT_NONE if type(key) is Slice else arrays.TREE)
        return array.numbered(part, key.value) if type(key) is Const else part
    if kind_of(key) == "str":
        return UNKNOWN
    if kind_of(key) == "int":
        row = array.row(vm, node)
        return array.numbered(row, key.value) if type(key) is Const else row
    result = arrays.derive(vm, [array, *indices], node, "")
    if isinstance(result, arrays.Array):
        result.form, result.dtype = max(array.form, arrays.LEAF), array.dtype
        result.rank = (array.rank or arrays.SOME_AXES) if type(key) is Slice else None
        result.is_direct = array.is_direct and not indices
    return result


class Indexer(Value):
    """`array.at`, and once it has a `key`, `array.at[key]`."""

    __slots__ = ("array", "key")

    def __init__(self, array: arrays.Array, key: tuple[Value, ast.AST] | None = None) -> None:
        self.array = array
        self.key = key

    def item(self, vm: Machine, key: Value, node: ast.AST) -> Value:
        return Indexer(self.array, (key, node)) if self.key is None else UNKNOWN

    def attribute(self, vm: Machine, name: str, node: ast.AST) -> Value:
        is_method = self.key is not None and (name in UPDATES or name == "get")
        return Native(lambda vm, args: self._apply(vm, name, args)) if is_method else UNKNOWN

    def _apply(self, vm: Machine, method: str, args: Args) -> Value:
        assert self.key is not None
        array = self.array
        operands = [
            array,
            *checked_indices(vm, *self.key),
            *(v for v in args.values() if isinstance(v, arrays.Array)),
        ]
        result = arrays.derive(vm, operands, args.node, "")
        if not isinstance(result, arrays.Array):
            return result
        result.dtype, result.is_direct, result.form = array.dtype, False, max(array.form, arrays.LEAF)
        if method == "get":
            return result
        statement = vm.frame.statement
        is_dropped = isinstance(statement, ast.Expr) and statement.value is args.node
        if (
            is_dropped
            and array.with_form(max(array.form, arrays.LEAF)).is_surely_array(vm, UNKNOWN)
            and not vm.catching
        ):
            vm.emit(events.UpdateDiscarded(vm.site(args.node), (), method))
        return result.with_shape(array.shape, array.rank)
