"""Arguments and results of Flax's `vmap` and `scan`, which lose and gain an axis."""

from __future__ import annotations

from functools import partial

from jaxstatic_lint.engine import SIZE, UNKNOWN, Dict, Entries, Seq, Slot, Value, kind_of
from jaxstatic_lint.tracing.avals import shapes, sizes
from jaxstatic_lint.tracing.avals.aval import ANY_AVAL, SOME_AXES, Aval
from jaxstatic_lint.tracing.avals.sizes import Size, spelt
from jaxstatic_lint.tracing.boundary import Boundary
from jaxstatic_lint.tracing.events.breaches import AxesMismatch, Contract
from jaxstatic_lint.tracing.trees.pytrees import map_leaves
from jaxstatic_lint.tracing.values.handles import is_absent


def unknown_data(boundary: Boundary, value: Value) -> Value:
    """The same structure, where it cannot be told what becomes of the leaves."""
    return map_leaves(boundary.vm, value, lambda leaf, depth: UNKNOWN, boundary.args.node)


class Mapping:
    """One call that maps or scans. `size` is the length of that axis, as far as it is known."""

    def __init__(self, boundary: Boundary, size: Value | None = None) -> None:
        self.boundary = boundary
        self.size: Size = SIZE if size is None or kind_of(size) != "int" else sizes.as_size(size)
        self.contract = Contract(boundary.vm, boundary.trace.name, boundary.args.node, AxesMismatch)

    def refuse(self, problem: str, advice: str, raises: str = "ValueError") -> None:
        if not self.boundary.is_assumed:
            self.contract.breach(raises, problem, advice)

    def axes_of(self, axes: Value, count: int | None) -> list[Value]:
        """An entry of `in_axes` for each of `count` arguments."""
        if type(axes) is not Seq:
            return [axes] * (count or 0)
        if axes.items is not None and count is not None and len(axes.items) != count:
            self.refuse(
                f"has {len(axes.items)} `in_axes` for {count} arguments", "give one entry for each argument"
            )
        return list(axes.items) if axes.items and len(axes.items) == count else [UNKNOWN] * (count or 0)

    def enter(self, slot: Slot, value: Value, axis: Value) -> Value:
        boundary, vm = self.boundary, self.boundary.vm
        if is_absent(axis):
            return value
        if kind_of(axis) == "int":
            boundary.inward = partial(self._without_axis, slot, sizes.number(axis))
            traced = boundary.traced(slot, value, reports=False)
            boundary.inward = None
            return traced
        if (
            type(axis) is Seq
            and type(value) is Seq
            and axis.items
            and len(axis.items) == len(value.items or ())
        ):
            pairs = zip(value.members(), axis.items, strict=True)
            return vm.sequence(value.kind, [self.enter(slot, *pair) for pair in pairs])
        if (
            type(axis) is Dict
            and type(value) is Dict
            and axis.entries.known.keys() == value.entries.known.keys()
        ):
            axes, members = axis.entries.known, value.entries.known
            known = {k: (key, self.enter(slot, member, axes[k][1])) for k, (key, member) in members.items()}
            return vm.new_dict(Entries(known, value.entries.rest and UNKNOWN))
        return unknown_data(boundary, value)

    def _without_axis(self, slot: Slot, axis: int | None, aval: Aval) -> Aval:
        name = f"`{self.boundary.name_of(slot) or slot}`"
        if axis is None or (aval.is_open and not -len(aval.sizes) <= axis < 0):
            return aval.without_shape()
        if not -len(aval.sizes) <= axis < len(aval.sizes):
            problem = (
                f"goes along axis {axis} of {name}, but it holds {aval} with {shapes.axes(len(aval.sizes))}"
            )
            advice = "leave the argument out of the mapping in `in_axes`, or split its random streams first"
            self.refuse(problem, advice, "ValueError IndexError AttributeError")
            return aval.without_shape()
        rest = list(aval.sizes)
        size = rest.pop(axis)
        if sizes.surely_differ(size, self.size):
            problem = f"goes along `{spelt(self.size)}` items, but {name} has `{spelt(size)}` on axis {axis}"
            self.refuse(problem, "give all mapped arguments the same length, or change `in_axes`")
            return aval.without_shape()
        self.size = sizes.unified(self.size, size)
        return aval._replace(sizes=tuple(rest))

    def leave(self, result: Value, axis: Value) -> Value:
        boundary, vm = self.boundary, self.boundary.vm
        if (
            type(axis) is Seq
            and type(result) is Seq
            and axis.items
            and len(axis.items) == len(result.items or ())
        ):
            return vm.sequence(result.kind, map(self.leave, result.members(), axis.items))
        boundary.outward = None if is_absent(axis) else partial(self._with_axis, sizes.number(axis))
        left = boundary.leave(result, only_arrays=is_absent(axis))
        boundary.outward = None
        return left

    def _with_axis(self, axis: int | None, aval: Aval) -> Aval:
        count = len(aval.sizes) + 1
        if axis is None or self.contract.is_broken or not -count <= axis < count or aval.is_open:
            return aval.with_shape_of(ANY_AVAL if axis is None or self.contract.is_broken else SOME_AXES)
        return aval.with_shape((*aval.sizes[: axis % count], self.size, *aval.sizes[axis % count :]))
