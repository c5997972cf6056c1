"""Changed copies of a pytree: `tree_at`, `apply_updates`, `inference_mode` and the like."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from jaxstatic_lint.engine import (
    CONST_TRUE,
    NONE,
    NUMBER_KINDS,
    UNKNOWN,
    Args,
    BoundMethod,
    CallableValue,
    Const,
    Dict,
    Instance,
    Seq,
    Union,
    Unknown,
    Value,
    kind_of,
    models,
    static,
    under,
)
from jaxstatic_lint.tracing.context import Machine
from jaxstatic_lint.tracing.contracts.updates import added, require_alike
from jaxstatic_lint.tracing.library_classes import reject
from jaxstatic_lint.tracing.trees.pytrees import PytreePartial
from jaxstatic_lint.tracing.trees.tree_walks import is_node, walk
from jaxstatic_lint.tracing.values.arrays import LEAF, Array
from jaxstatic_lint.tracing.values.handles import is_absent


class _Places:
    """A copy of a tree in which each part is an object of its own, to tell which ones `where` returns."""

    def __init__(self, vm: Machine, tree: Value) -> None:
        self.vm = vm
        self.originals: dict[Value, Value] = {}
        self.static: dict[Value, str] = {}
        self.copy = self._copied(tree, 0)

    def _copied(self, tree: Value, depth: int) -> Value:
        copy: Value = Unknown()
        is_open = type(tree) is Union or (type(tree) is Seq and tree.items is None)
        if is_node(tree) and not is_open and depth < 8:
            copy = _with_children(self.vm, tree, lambda child: self._copied(child, depth + 1))
        for name, value in list(copy.cells.items()) if type(copy) is Instance else ():
            if type(copy) is Instance and type(value) is Const and value.value is not None:
                copy.cells[name] = Const(value.value)
                self.static[copy.cells[name]] = name
        if copy is not UNKNOWN:
            self.originals[copy] = tree
        return copy

    def replaced(self, part: Value, changes: dict[Value, Value]) -> Value:
        if part in changes:
            return changes[part]
        if not is_node(part):
            return self.originals.get(part, UNKNOWN)
        return _with_children(self.vm, part, lambda child: self.replaced(child, changes))


def _with_children(vm: Machine, tree: Value, change: Callable[[Value], Value]) -> Value:
    return walk(vm, [tree], lambda parts: None if parts[0] is tree else change(parts[0]))


@models("equinox.tree_at")
def tree_at(vm: Machine, args: Args) -> Value:
    node, new, change = args.node, args.get(2, "replace"), args.get(3, "replace_fn")
    if args.is_open:
        return vm.escape(args, "equinox.tree_at")
    if (new is None) == (change is None):
        problem = "`eqx.tree_at` needs exactly one of `replace` and `replace_fn`"
        return reject(vm, node, "ValueError", problem, "pass the new value, or a function that makes it")
    places = _Places(vm, args.at(1, "pytree"))
    chosen = args.at(0, "where").call(vm, Args(node, [places.copy]))
    is_single = chosen in places.originals or type(chosen) is not Seq
    targets = (chosen.items if type(chosen) is Seq and not is_single else (chosen,)) or (UNKNOWN,)
    if name := next((places.static[target] for target in targets if target in places.static), ""):
        problem = f"`eqx.tree_at` cannot reach `{name}`, which is a static field"
        return reject(vm, node, "TypeError ValueError", problem, "build the module again with the new value")
    if not all(target in places.originals for target in targets):
        return UNKNOWN
    values: Sequence[Value]
    if change is not None:
        values = [change.call(vm, Args(node, [places.originals[target]])) for target in targets]
    elif is_single:
        values = [new or UNKNOWN]
    else:
        values = new.items if type(new) is Seq and new.items is not None else [UNKNOWN] * len(targets)
    if len(values) != len(targets):
        problem = f"`eqx.tree_at` picks {len(targets)} places, but is given {len(values)} to put there"
        return reject(vm, node, "ValueError", problem, "give `replace` one value for each place")
    return places.replaced(places.copy, dict(zip(targets, values, strict=True)))


@models("equinox.apply_updates")
def apply_updates(vm: Machine, args: Args) -> Value:
    model, updates, name = args.at(0, "model"), args.at(1, "updates"), "equinox.apply_updates"
    if not require_alike(vm, args.node, name, ("the updates", updates), ("the model", model)):
        return UNKNOWN

    def visit(parts: Sequence[Value]) -> Value | None:
        old, update = parts
        if is_absent(update) or is_node(old):
            return old if is_absent(update) else None
        if isinstance(old, Array):
            is_sure = isinstance(update, Array) and update.form >= LEAF
            return added(vm, old, update, args.node, name) if is_sure or old.roots else _like(old)
        # Only a number can have an update.
        return UNKNOWN if kind_of(old) in NUMBER_KINDS or type(old) is Unknown else old

    return walk(vm, [model, updates], visit)


def _like(array: Array) -> Value:
    return UNKNOWN if array.is_numpy or array.trace is not None else array.another()


@models("equinox.nn.inference_mode", "equinox.tree_inference")
def inference_mode(vm: Machine, args: Args) -> Value:
    value = args.get(1, "value") or CONST_TRUE

    def switched(tree: Value, depth: int) -> Value:
        if not is_node(tree):
            is_hidden = type(tree) in (Instance, Dict) or (
                isinstance(tree, CallableValue) and not tree.is_plain_function
            )
            return UNKNOWN if is_hidden or type(tree) in (BoundMethod, PytreePartial) else tree
        copy = _with_children(vm, tree, lambda child: switched(child, depth + 1)) if depth < 8 else UNKNOWN
        if type(copy) is Instance and "inference" in copy.cells:
            copy.cells["inference"] = value
        return copy

    return switched(args.at(0, "pytree"), 0)


@models("equinox.tree_deserialise_leaves")
def deserialise(vm: Machine, args: Args) -> Value:
    """Numbers are read from the file too."""

    def visit(parts: Sequence[Value]) -> Value | None:
        (part,) = parts
        if kind_of(part) in NUMBER_KINDS:
            return static(kind_of(part))
        return None if is_node(part) else _like(part) if isinstance(part, Array) else part

    is_plain = args.get(2, "filter_spec") is None and args.get(3, "is_leaf") is None
    return walk(vm, [args.at(1, "like")], visit) if is_plain else UNKNOWN


@models(*under("equinox equinox.internal", "error_if branched_error_if"), "equinox.filter_shard")
def unchanged(vm: Machine, args: Args) -> Value:
    value = args.at(0, "x")
    return UNKNOWN if getattr(value, "is_numpy", False) else value


@models(*under("equinox", "tree_serialise_leaves tree_pprint tree_check"))
def looks_only(vm: Machine, args: Args) -> Value:
    return NONE


@models("equinox.Partial")
def bound_function(vm: Machine, args: Args) -> Value:
    return PytreePartial(args.at(0), args.drop(1))
