"""`jax.tree.map` and its kin."""

from __future__ import annotations

import ast
from collections.abc import Callable

from jaxstatic_lint.engine import (
    UNKNOWN,
    Args,
    Const,
    Dict,
    Entries,
    Instance,
    Seq,
    Static,
    Unknown,
    Value,
    models,
    under,
)
from jaxstatic_lint.tracing.arrays import ARRAY, LEAF, NOT_NONE, Array
from jaxstatic_lint.tracing.context import Machine
from jaxstatic_lint.tracing.handles import is_absent
from jaxstatic_lint.tracing.pytrees import SEQUENCES, leaves_of, map_leaves


def _names(name: str) -> list[str]:
    return [f"jax.tree.{name}", *under("jax.tree_util jax", f"tree_{name}")]


def _a_leaf(tree: Value) -> Value:
    """The leaves of a traced pytree are tracers, whatever its structure."""
    if isinstance(tree, Array) and tree.form < LEAF:
        return tree.part(ARRAY) if tree.trace is not None else UNKNOWN
    return tree


def _matching(tree: Value, key: object) -> Value:
    """The part of another tree that goes with a member of the first."""
    if type(tree) is Seq and tree.items is not None and isinstance(key, int) and key < len(tree.items):
        return tree.items[key]
    if type(tree) is Dict and key in tree.entries.known:
        return tree.entries.known[key][1]
    return tree if isinstance(tree, Array) and tree.form < LEAF else UNKNOWN


def _mapped(vm: Machine, apply: Callable[[list[Value]], Value], trees: list[Value], node: ast.AST) -> Value:
    first, *rest = trees

    def member(value: Value, key: object) -> Value:
        return (
            _mapped(vm, apply, [value, *(_matching(tree, key) for tree in rest)], node)
            if vm.spend()
            else UNKNOWN
        )

    if rest and type(first) is Seq and first.kind in SEQUENCES and first.items is not None:
        return vm.sequence(first.kind, [member(item, index) for index, item in enumerate(first.items)])
    if rest and type(first) is Dict and first.entries.rest is None:
        known = first.entries.known
        return vm.new_dict(Entries({key: (pair[0], member(pair[1], key)) for key, pair in known.items()}))

    def change(leaf: Value, depth: int) -> Value:
        is_whole = depth == 0 and (type(leaf) is Const or (isinstance(leaf, Array) and leaf.form >= LEAF))
        others = [tree if is_whole else _a_leaf(_matching(tree, None)) for tree in rest]
        result = apply([_a_leaf(leaf), *others])
        if not isinstance(leaf, Unknown) and _a_leaf(leaf) is leaf:
            return result
        if isinstance(result, Array) and isinstance(leaf, Array) and result.trace is not None:
            return result.part(min(leaf.form, NOT_NONE))
        return _TreeOf(result) if type(result) is Static else UNKNOWN

    return map_leaves(vm, first, change, node)


class _TreeOf(Value):
    """A pytree of unknown structure whose leaves are plain values."""

    __slots__ = ("leaf",)

    def __init__(self, leaf: Value) -> None:
        self.leaf = leaf


def _map(vm: Machine, args: Args, leading: list[Value]) -> Value:
    vm.frame.may_exit = True
    function, trees = args.at(0, "f"), args.positional[1:] or [args.at(None, "tree")]
    if not is_absent(args.get(None, "is_leaf")) or args.is_open:
        return UNKNOWN
    return _mapped(vm, lambda leaves: function.call(vm, Args(args.node, leading + leaves)), trees, args.node)


@models(*_names("map"))
def tree_map(vm: Machine, args: Args) -> Value:
    return _map(vm, args, [])


@models(*_names("map_with_path"))
def tree_map_with_path(vm: Machine, args: Args) -> Value:
    return _map(vm, args, [UNKNOWN])


@models(*_names("leaves"))
def tree_leaves(vm: Machine, args: Args) -> Value:
    tree = args.at(0, "tree")
    if not is_absent(args.get(1, "is_leaf")) or type(tree) is Instance:
        return vm.many("list", UNKNOWN)
    if isinstance(tree, _TreeOf):
        return vm.many("list", tree.leaf, True)
    leaves = [_a_leaf(leaf) for leaf in leaves_of(vm, tree, args.node)]
    return vm.many("list", vm.any_of(leaves), all(leaf.is_array for leaf in leaves))


@models(*_names("flatten"))
def tree_flatten(vm: Machine, args: Args) -> Value:
    return vm.new_tuple(tree_leaves(vm, args), UNKNOWN)


@models(*_names("reduce"))
def tree_reduce(vm: Machine, args: Args) -> Value:
    leaves = tree_leaves(vm, Args(args.node, [args.at(1, "tree")], args.keywords))
    reduce = vm.library.lookup("functools.reduce")
    return reduce.call(vm, Args(args.node, [args.at(0, "function"), leaves, *args.positional[2:3]]))


@models(*_names("all"))
def tree_all(vm: Machine, args: Args) -> Value:
    return vm.library.lookup("builtins.all").call(vm, Args(args.node, [tree_leaves(vm, args)]))
