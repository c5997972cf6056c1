"""Transforms that map a function over an axis."""

from __future__ import annotations

import math
import re

from jaxstatic_lint.engine import (
    UNKNOWN,
    Args,
    Const,
    Dict,
    Entries,
    Seq,
    Slot,
    Value,
    constants,
    kind_of,
    models,
    under,
)
from jaxstatic_lint.tracing.arrays import Array, of_same_rank
from jaxstatic_lint.tracing.aval import Aval
from jaxstatic_lint.tracing.boundary import Boundary
from jaxstatic_lint.tracing.context import Machine
from jaxstatic_lint.tracing.handles import Handle, carries, is_absent
from jaxstatic_lint.tracing.transformed import Transformed, transform

_FIRST_AXIS = Const(0)
carries("partition", "first second third", "jax.sharding.PartitionSpec", "jax.P")


def without_some_axis(aval: Aval) -> Aval:
    return aval.with_shape_of(of_same_rank(aval.without_first_axis()))


def axis_of(axes: Value, slot: Slot) -> Value:
    """The part of `in_axes` or `in_specs` that goes with an argument."""
    if isinstance(slot, str):
        return _FIRST_AXIS
    if type(axes) is not Seq:
        return axes
    if axes.items is None:
        return UNKNOWN
    return axes.items[slot] if slot < len(axes.items) else UNKNOWN


@transform("jax.vmap")
class Vmap(Transformed):
    axes_option: tuple[int | None, str] = (0, "in_axes")
    stages = False

    def run(self, vm: Machine, args: Args) -> Value:
        boundary = Boundary(vm, self.name, self.function, args, stages=self.stages, by=self)
        boundary.forget_shapes()
        if self.name == "jax.vmap":
            boundary.inward = without_some_axis
        axes = self.options.get(*self.axes_option) or self.default_axes()
        inner = args.map(lambda slot, value: self._mapped(boundary, slot, value, axis_of(axes, slot)))
        is_stacked = (
            self.name.startswith("jax.") and kind_of(self.options.get(1, "out_axes") or _FIRST_AXIS) == "int"
        )
        return boundary.leave(boundary.run(inner), only_arrays=not is_stacked)

    def default_axes(self) -> Value:
        return _FIRST_AXIS

    def is_mapped(self, vm: Machine, axis: Value) -> bool:
        return kind_of(axis) == "int"

    def traced(self, boundary: Boundary, slot: Slot, value: Value) -> Value:
        return boundary.traced(slot, value, reports=self.name == "jax.vmap" and kind_of(value) == "str")

    def _mapped(self, boundary: Boundary, slot: Slot, value: Value, axis: Value) -> Value:
        vm = boundary.vm
        if is_absent(axis):
            return value
        if self.is_mapped(vm, axis):
            return self.traced(boundary, slot, value)
        if (
            type(axis) is Seq
            and type(value) is Seq
            and axis.items
            and len(axis.items) == len(value.items or ())
        ):
            pairs = zip(value.members(), axis.items, strict=True)
            return vm.sequence(value.kind, [self._mapped(boundary, slot, *pair) for pair in pairs])
        if (
            type(axis) is Dict
            and type(value) is Dict
            and axis.entries.known.keys() == value.entries.known.keys()
        ):
            axes, members = axis.entries.known, value.entries.known
            known = {k: (key, self._mapped(boundary, slot, v, axes[k][1])) for k, (key, v) in members.items()}
            return vm.new_dict(Entries(known, value.entries.rest and UNKNOWN))
        return value.part(value.form) if isinstance(value, Array) and value.roots else UNKNOWN


@transform("jax.shard_map", "jax.experimental.shard_map.shard_map")
class ShardMap(Vmap):
    axes_option = (1, "in_specs")
    stages = True

    def default_axes(self) -> Value:
        return UNKNOWN

    def run(self, vm: Machine, args: Args) -> Value:
        # Eagerly, a value that is the same on every device can be read.
        self.stages = vm.context.staging is not None
        return super().run(vm, args)

    def is_mapped(self, vm: Machine, axis: Value) -> bool:
        if not isinstance(axis, Handle) or axis.kind != "partition":
            return False
        return vm.context.staging is not None or any(kind_of(part) == "str" for part in axis.options.values())


def _most_core_axes(signature: Value | None) -> float:
    if signature is None or is_absent(signature):
        return 0
    if type(signature) is not Const or not isinstance(signature.value, str):
        return math.inf
    return max(len(re.findall(r"\w+", part)) for part in signature.value.partition("->")[0].split(")"))


@transform("jax.numpy.vectorize")
class Vectorize(Transformed):
    is_entry_point = False

    def run(self, vm: Machine, args: Args) -> Value:
        given = self.options.get(None, "excluded")
        excluded = [] if given is None else constants(given)
        boundary = Boundary(vm, self.name, self.function, args, stages=False, by=self)
        boundary.forget_shapes()
        core_axes = _most_core_axes(self.options.get(None, "signature"))

        def argument(slot: Slot, value: Value) -> Value:
            if isinstance(slot, str) or (excluded is not None and slot in excluded):
                return value
            is_looped = isinstance(value, Array) and (value.roots or len(value.aval.sizes) > core_axes)
            return boundary.traced(slot, value) if is_looped and excluded is not None else UNKNOWN

        return boundary.leave(boundary.run(args.map(argument)))


@models(*under("jax.numpy", "apply_along_axis"))
def apply_along_axis(vm: Machine, args: Args) -> Value:
    function, array = args.at(0, "func1d"), args.at(2, "arr")
    boundary = Boundary(vm, "jax.numpy.apply_along_axis", function, args, stages=False)
    boundary.forget_shapes()
    is_mapped = isinstance(array, Array) and (array.roots or len(array.aval.sizes) > 1)
    inner = args.drop(3, "func1d", "axis", "arr").prepend(
        [boundary.traced(0, array) if is_mapped else UNKNOWN]
    )
    inner.shift = None
    return boundary.leave(boundary.run(inner))
