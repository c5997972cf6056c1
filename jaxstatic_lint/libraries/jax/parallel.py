"""`pmap` and `shard_map`."""

from __future__ import annotations

from functools import partial

from jaxstatic_lint.engine import UNKNOWN, Args, Seq, Slot, Value, flag, kind_of
from jaxstatic_lint.libraries.jax.batching import (
    FIRST_AXIS,
    axis_of,
    perhaps_mapped,
    shapeless,
    without_shapes,
)
from jaxstatic_lint.libraries.jax.jit import Pmap
from jaxstatic_lint.tracing.avals import sizes
from jaxstatic_lint.tracing.avals.aval import Aval
from jaxstatic_lint.tracing.boundary import Boundary, Reshape
from jaxstatic_lint.tracing.context import Machine
from jaxstatic_lint.tracing.contracts import axis_names
from jaxstatic_lint.tracing.contracts.axes import (
    MappedAxis,
    Part,
    argument_part,
    per_argument,
    result_part,
    spread,
)
from jaxstatic_lint.tracing.contracts.meshes import Mesh, Spec, check_layout, check_names, current_mesh
from jaxstatic_lint.tracing.events.breaches import AxesMismatch, Contract
from jaxstatic_lint.tracing.transformed import Transformed, transform
from jaxstatic_lint.tracing.trees.pytrees import map_leaves
from jaxstatic_lint.tracing.trees.structure import flatten
from jaxstatic_lint.tracing.values.arrays import Array
from jaxstatic_lint.tracing.values.handles import is_absent


@transform("jax.pmap")
class MappedPmap(Pmap):
    keeps_shapes = True

    def trace(self, boundary: Boundary) -> Value:
        vm, args = boundary.vm, boundary.args
        contract = Contract(vm, self.name, args.node, AxesMismatch)
        axis = MappedAxis(contract, option="", raises="ValueError IndexError")
        given = self.options.get(None, "in_axes") or FIRST_AXIS
        # Entries for static arguments at the end may be left out.
        has_static = bool(self.marking.numbers) or not self.marking.is_known
        entry_at = partial(axis_of, given) if has_static else per_argument(contract, "in_axes", given, args)

        def enter(slot: Slot, entry: Value, part: Part) -> Value:
            if kind_of(entry) == "int":
                return axis.enter(boundary, part, sizes.number(entry), partial(boundary.traced, slot))
            axis.may_be_sized |= not is_absent(entry)
            return _reshaped_in(boundary, slot, part.value, None if is_absent(entry) else Aval.without_shape)

        def argument(slot: Slot, value: Value) -> Value:
            is_static = self.is_static(slot, args)
            if is_static is None:
                axis.may_be_sized = True
                return map_leaves(vm, self.argument(boundary, slot, value), _shapeless_leaf, args.node)
            if is_static:
                return self.argument(boundary, slot, value)
            entry = FIRST_AXIS if isinstance(slot, str) else entry_at(slot)
            return spread(
                contract, "in_axes", entry, argument_part(boundary, slot, value), partial(enter, slot)
            )

        def leave(entry: Value, part: Part) -> Value:
            if kind_of(entry) == "int":
                return axis.stack(part._replace(value=boundary.leave(part.value)), sizes.number(entry))
            is_known = is_absent(entry) and not contract.is_broken
            return boundary.leave(part.value, adjust=None if is_known else shapeless)

        inner = args.map(argument)
        if not args.is_open and not boundary.is_assumed:
            axis.check_any()
        # Other hosts may add to the size of the named axis.
        axis_names.bind(boundary.trace, self.options.get(0, "axis_name"))
        result = result_part(
            boundary, boundary.run(without_shapes(vm, inner) if contract.is_broken else inner)
        )
        return spread(contract, "out_axes", self.options.get(None, "out_axes") or FIRST_AXIS, result, leave)


def _shapeless_leaf(leaf: Value, depth: int) -> Value:
    return shapeless(leaf) if isinstance(leaf, Array) else leaf


def _reshaped_in(boundary: Boundary, slot: Slot, value: Value, reshape: Reshape | None) -> Value:
    boundary.inward = reshape
    traced = boundary.traced(
        slot, value, reports=boundary.trace.short_name == "pmap" or kind_of(value) == "str"
    )
    boundary.inward = None
    return traced


def _varying(array: Array, axes: frozenset[str] | None) -> Array:
    return array.with_provenance(array.provenance._replace(varies=axes))


@transform("jax.shard_map", "jax.experimental.shard_map.shard_map")
class ShardMap(Transformed):
    def run(self, vm: Machine, args: Args) -> Value:
        options = self.options
        # Eagerly, a value that is the same on every device can be read.
        boundary = Boundary(
            vm, self.name, self.function, args, stages=vm.context.staging is not None, by=self
        )
        contract = Contract(vm, self.name, args.node, AxesMismatch)
        mesh, in_specs, out_specs = (
            mesh_for(boundary.vm, options),
            options.at(1, "in_specs"),
            options.at(2, "out_specs"),
        )
        if isinstance(mesh, Mesh) and not any(options.get(None, name) for name in ("axis_names", "auto")):
            boundary.trace.axes = dict(mesh.axes.items())
        for specs in (in_specs, out_specs):
            for _, end in flatten(vm, specs, args.node).ends():
                if isinstance(end.value, Spec):
                    check_names(contract, end.value, mesh)
        if type(in_specs) is Seq and in_specs.kind == "list" and self.name == "jax.shard_map":
            contract.breach("ValueError", "takes a tuple as `in_specs`, but gets a list", "make it a tuple")
        entry_at = per_argument(contract, "in_specs", in_specs, args)

        def argument(slot: Slot, value: Value) -> Value:
            entry = UNKNOWN if isinstance(slot, str) else entry_at(slot)
            enter = partial(self._enter, boundary, contract, slot)
            return spread(
                contract, "in_specs", entry, argument_part(boundary, slot, value), enter, checks_types=True
            )

        result = result_part(boundary, boundary.run(args.map(argument)))
        leave = partial(self._leave, boundary, contract)
        return spread(contract, "out_specs", out_specs, result, leave, checks_types=True)

    @property
    def _tracks_variation(self) -> bool:
        return self.name == "jax.shard_map" and flag(self.options, "check_vma", True) is True

    def _enter(self, boundary: Boundary, contract: Contract, slot: Slot, spec: Value, part: Part) -> Value:
        vm, mesh = boundary.vm, mesh_for(boundary.vm, self.options)
        if is_absent(spec):
            return part.value
        axes: frozenset[str] | None = None
        if not isinstance(spec, Spec):
            inner = perhaps_mapped(part.value)
        else:
            check_layout(contract, spec, mesh, part, divides=True)
            reshape = Aval.without_shape if contract.is_broken else partial(spec.block, mesh=mesh)
            if spec.names or boundary.trace.stages:
                inner = _reshaped_in(boundary, slot, part.value, reshape)
            else:
                inner = map_leaves(vm, part.value, partial(_replicated, reshape), contract.node)
            axes = frozenset(spec.names) or None if self._tracks_variation else None
        return map_leaves(
            vm,
            inner,
            lambda leaf, depth: _varying(leaf, axes) if isinstance(leaf, Array) else leaf,
            contract.node,
        )

    def _leave(self, boundary: Boundary, contract: Contract, spec: Value, part: Part) -> Value:
        mesh = mesh_for(boundary.vm, self.options)
        if isinstance(spec, Spec):
            check_layout(contract, spec, mesh, part, divides=False)
            if None not in spec.entries and self._tracks_variation and boundary.trace.axes:
                _check_replicated(boundary, contract, spec, part)

        def finish(array: Array) -> Array:
            is_known = isinstance(spec, Spec) and not contract.is_broken
            aval = (
                spec.whole(array.aval, mesh)
                if isinstance(spec, Spec) and is_known
                else array.aval.without_shape()
            )
            return _varying(array, None).with_aval(aval).another()

        return boundary.leave(part.value, adjust=finish)


def mesh_for(vm: Machine, options: Args) -> Value | None:
    given = options.get(0, "mesh")
    return current_mesh(vm) if is_absent(given) else given


def _replicated(reshape: Reshape, leaf: Value, depth: int) -> Value:
    is_jax = isinstance(leaf, Array) and not leaf.is_numpy
    return leaf.with_aval(reshape(leaf.aval)) if isinstance(leaf, Array) and is_jax else UNKNOWN


def _check_replicated(boundary: Boundary, contract: Contract, spec: Spec, part: Part) -> None:
    for path, end in flatten(boundary.vm, part.value, contract.node).ends():
        varies = end.value.provenance.varies if isinstance(end.value, Array) and end.kind == "leaf" else None
        for name in sorted((varies or frozenset()).intersection(boundary.trace.axes or ()) - {*spec.names}):
            leaf = part.within(path, end.value)
            contract.breach(
                "ValueError",
                f"gets {spec} for {leaf.title}, which differs from device to device along `{name}`",
                f"combine it with `lax.psum` or `lax.pmean` over `{name}`, or name that axis in `out_specs`",
                leaf.side(f"varying over `{name}`"),
                spec.side(),
            )
