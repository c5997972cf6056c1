"""`eqx.nn.State`: what stateful layers remember. Setting a value spends it, and gives a new one."""

from __future__ import annotations

import ast
from dataclasses import dataclass

from jaxstatic_lint.engine import UNKNOWN, Args, Instance, Native, OnEveryPath, Site, Value, models
from jaxstatic_lint.libraries.equinox.modules import module_class
from jaxstatic_lint.tracing.avals import dtypes, shapes
from jaxstatic_lint.tracing.avals.aval import ANY_AVAL, SCALAR
from jaxstatic_lint.tracing.context import Machine
from jaxstatic_lint.tracing.events.library_events import StateOutsideTransform
from jaxstatic_lint.tracing.library_classes import reject
from jaxstatic_lint.tracing.provenance import Trace
from jaxstatic_lint.tracing.trees.pytree_classes import PytreeClass, class_name, held
from jaxstatic_lint.tracing.trees.pytrees import map_leaves
from jaxstatic_lint.tracing.trees.structure import difference, flatten, paired_leaves
from jaxstatic_lint.tracing.values.arrays import ARRAY, TREE, Array
from jaxstatic_lint.tracing.values.operands import aval_of


class _Marker(Value):
    """It remembers the first value, whose structure every later one must have."""

    __slots__ = ("first",)

    def __init__(self, first: Value) -> None:
        self.first = first


@dataclass(frozen=True)
class _Spent(OnEveryPath):
    """A transform copies the state that it is given, so it is spent only within `traces`."""

    site: Site
    traces: tuple[Trace, ...]


def require_unspent(vm: Machine, state: Value, node: ast.AST) -> None:
    spent: _Spent | None = vm.notes.path.cells.get(("spent", state))
    if spent is not None and spent.traces == vm.context.traces:
        problem = "an `eqx.nn.State` is used again after it was replaced by a new one"
        advice = "keep the state that each call returns, as in `x, state = layer(x, state)`"
        note = ("replaced here", spent.site, "this call returns the new state")
        vm.emit(StateOutsideTransform(vm.site(node), ("ValueError",), problem, advice, notes=(note,)))


def successor(vm: Machine, state: Value, node: ast.AST) -> Value:
    if type(state) is not Instance or class_name(state) != STATE.name:
        return UNKNOWN
    require_unspent(vm, state, node)
    vm.heap.write(vm.notes.path, ("spent", state), _Spent(vm.site(node), vm.context.traces))
    return state.copy(vm)


def _first_value(state: Instance, index: Value) -> tuple[Value, bool]:
    """And whether it still has those shapes: a state may have been stacked since."""
    marker, values = held(index, "marker"), held(state, "values")
    is_alike = isinstance(values, Array) and values.aval.rank == 0
    return marker.first if type(marker) is _Marker else UNKNOWN, is_alike


def _get(vm: Machine, state: Instance, args: Args) -> Value:
    require_unspent(vm, state, args.node)
    (first, is_alike), values = _first_value(state, args.at(0, "item")), held(state, "values")

    def stored(leaf: Value, depth: int) -> Value:
        aval = aval_of(vm, leaf)
        if not isinstance(values, Array) or not (leaf.is_one_array or aval.rank == 0):
            return UNKNOWN
        return values.part(ARRAY).with_aval(aval.with_dtype(aval.dtype) if is_alike else ANY_AVAL)

    return map_leaves(vm, first, stored, args.node)


def _set(vm: Machine, state: Instance, args: Args) -> Value:
    first, is_alike = _first_value(state, args.at(0, "item"))
    old, new = flatten(vm, first, args.node), flatten(vm, args.at(1, "value"), args.node)
    problem = "a tree of another structure" if difference(old, new) else ""
    for _, before, after in paired_leaves(old, new) if is_alike else ():
        one, two = aval_of(vm, before), aval_of(vm, after)
        if shapes.surely_differ(one, two) or dtypes.surely_differ(one.dtype, two.dtype):
            problem = f"{two} in place of {one}"
    if problem:
        advice = "start the `StateIndex` with the structure, shapes and dtypes that it will hold"
        reject(vm, args.node, "ValueError", f"`State.set` is given {problem}", advice)
    return successor(vm, state, args.node)


def _update(vm: Machine, state: Instance, args: Args) -> Value:
    return successor(vm, state, args.node)


STATE = PytreeClass(
    "equinox.nn.State", "equinox", "values", "", {"get": _get, "set": _set, "update": _update}
)
_INDEX = module_class("equinox.nn.StateIndex", "init", "marker")


@models("equinox.nn.StateIndex")
def state_index(vm: Machine, args: Args) -> Value:
    return _INDEX.make(vm, marker=_Marker(args.at(0, "init")))


@models(STATE.name)
def new_state(vm: Machine, args: Args) -> Value:
    # One value stands for all the arrays. It is a scalar until a transform stacks them.
    return STATE.make(vm, values=Array(vm.heap.clock, SCALAR, TREE))


@models("equinox.nn.make_with_state")
def make_with_state(vm: Machine, args: Args) -> Value:
    make = args.at(0, "make_model")
    return Native(lambda vm, given: vm.new_tuple(make.call(vm, given), new_state(vm, given)))


@models("equinox.nn.delete_init_state")
def delete_init_state(vm: Machine, args: Args) -> Value:
    return args.at(0, "model")
