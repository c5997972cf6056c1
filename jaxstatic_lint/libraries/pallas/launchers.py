"""Launching Pallas kernels: `pallas_call`, its specs, and the launchers built on meshes and pipelines."""

from __future__ import annotations

import ast

from jaxstatic_lint.engine import (
    NUMBER_KINDS,
    SIZE,
    UNKNOWN,
    Args,
    AssumedCall,
    Const,
    Dict,
    Function,
    Instance,
    Partial,
    Seq,
    Site,
    Slot,
    Value,
    kind_of,
    under,
)
from jaxstatic_lint.libraries.jax.api_calls import require_concrete
from jaxstatic_lint.tracing import events
from jaxstatic_lint.tracing.arrays import LEAF, Array, derive
from jaxstatic_lint.tracing.boundary import Boundary, is_declared_array
from jaxstatic_lint.tracing.context import Machine
from jaxstatic_lint.tracing.handles import Handle, carries, is_absent, is_handle
from jaxstatic_lint.tracing.pytrees import map_leaves
from jaxstatic_lint.tracing.refs import Ref
from jaxstatic_lint.tracing.registry import ALIASES
from jaxstatic_lint.tracing.transformed import Transformed, transform

PL, TPU, GPU = (f"jax.experimental.pallas{part}" for part in ("", ".tpu", ".mosaic_gpu"))
ALIASES["jax.pallas"] = PL
_GRID_OPTIONS = "grid in_specs out_specs scratch_shapes"
_SIZES = {"raises": ["TypeError", "ValueError", events.BOOL_ERROR, events.INDEX_ERROR, events.CONCRETE_ERROR]}

carries(
    "shape", "shape dtype", "jax.ShapeDtypeStruct", *under(TPU, "VMEM SMEM HBM"), *under(GPU, "SMEM GMEM ACC")
)
carries("block", "block_shape index_map", f"{PL}.BlockSpec", f"{GPU}.BlockSpec")
carries("grid", _GRID_OPTIONS, f"{PL}.GridSpec")
carries("grid", "num_scalar_prefetch " + _GRID_OPTIONS, f"{TPU}.PrefetchScalarGridSpec")


def _members(value: Value | None) -> tuple[Value, ...] | None:
    """The entries of an option that holds one or several; None if their number is unknown."""
    if value is None or is_absent(value):
        return ()
    if type(value) is Seq:
        return value.items
    return (value,) if isinstance(value, Handle | Array) and getattr(value, "form", LEAF) >= LEAF else None


def _handles(value: Value | None, kind: str) -> list[Handle]:
    members = value.members() if type(value) is Seq else (value,)
    return [member for member in members if isinstance(member, Handle) and member.kind == kind]


def _is_one(leaf: Value) -> bool:
    if isinstance(leaf, Ref):
        return leaf.is_single
    is_array = (isinstance(leaf, Array) and leaf.form >= LEAF) or is_declared_array(leaf)
    return is_array or kind_of(leaf) in NUMBER_KINDS or is_handle(leaf, "shape")


def as_refs(boundary: Boundary, slot: Slot, value: Value, launcher: Transformed | None = None) -> Value:
    """Each leaf becomes a Ref. With a `launcher`, the value is one of its call's operands."""

    def change(leaf: Value, depth: int) -> Value:
        root = boundary.root(slot, leaf, True)
        ref = Ref(root, _is_one(leaf))
        if launcher is not None and kind_of(leaf) in NUMBER_KINDS:
            ref.operand = boundary.vm.site(boundary.args.node_of(slot))
            ref.kernel = launcher.applied
        return UNKNOWN if type(leaf) is Instance else ref

    return map_leaves(boundary.vm, value, change, boundary.args.node)


def arity_fault(
    vm: Machine, function: Value, given: int, keywords: frozenset[str] = frozenset()
) -> tuple[Function, int] | None:
    """The function and the number of positionals that it takes, if `given` of them cannot be passed."""
    bound, bound_keywords = 0, set(keywords)
    while isinstance(function, Partial) and not function.bound.is_open:
        bound += len(function.bound.positional)
        bound_keywords |= set(function.bound.keywords)
        function = function.function
    if not isinstance(function, Function):
        return None
    signature = function.declared.bound(bound, dict.fromkeys(bound_keywords, UNKNOWN))
    required = [
        p for p in function.declared.positional[bound:] if p.default is None and p.name not in bound_keywords
    ]
    if given < len(required):
        return function, len(required)
    return (
        (function, len(signature.positional))
        if given > len(signature.positional) and not signature.varargs
        else None
    )


class Launcher(Transformed):
    """Calls a kernel with a Ref for each operand, each output and each piece of scratch memory."""

    outputs_options: tuple[str, ...] = ("out_type", "out_shape")
    scratch_options: tuple[str, ...] = ("scratch_types", "scratch_shapes")
    #: Whether a kernel that cannot take those Refs, or that returns a value, is surely a fault.
    is_strict = False

    def signature(self, vm: Machine) -> None:
        return None

    def bind(self, receiver: Value) -> Value:
        return self

    def option(self, *names: str) -> Value | None:
        spec = self.options.get(None, "grid_spec")
        if not is_absent(spec) and names[0] not in self.outputs_options:
            return spec.get(names[-1]) if isinstance(spec, Handle) else UNKNOWN
        if names[0] in self.outputs_options and self.options.positional:
            return self.options.positional[0]
        return next((value for name in names if (value := self.options.get(None, name))), None)

    def run(self, vm: Machine, args: Args) -> Value:
        self._check_specs(vm, args)
        boundary = Boundary(vm, self.name, self.function, args, stages=True, by=self)
        outputs = self.option(*self.outputs_options)
        inner, parts = self._kernel_arguments(boundary, outputs)
        fault = (
            self.is_strict
            and not inner.is_open
            and arity_fault(vm, self.function, len(inner.positional), frozenset(inner.keywords))
        )
        if fault:
            call = vm.site(args.node)
            vm.emit(
                events.WrongArity(call, ("TypeError",), "kernel", *fault, len(inner.positional), parts, call)
            )
        else:
            vm.last_return = None
            self._check_result(vm, boundary, boundary.run(inner))
        boundary.leave(UNKNOWN)

        def output(leaf: Value, depth: int) -> Value:
            operands = [value for value in args.positional if isinstance(value, Array)]
            return derive(vm, operands, args.node, self.name, False) if is_handle(leaf, "shape") else UNKNOWN

        return map_leaves(vm, outputs or UNKNOWN, output, args.node)

    def _kernel_arguments(self, boundary: Boundary, outputs: Value | None) -> tuple[Args, str]:
        args = boundary.args
        refs = [as_refs(boundary, slot, value, self) for slot, value in enumerate(args.positional)]
        scratch = self.option(*self.scratch_options)
        keywords: dict[str, Value] = {}
        if type(scratch) is Dict and scratch.entries.rest is None:
            keywords = {
                str(key): as_refs(boundary, str(key), pair[1]) for key, pair in scratch.entries.known.items()
            }
            scratch = None
        groups = [
            None if args.is_open or type(args.node) is AssumedCall else (),
            _members(outputs),
            _members(scratch),
        ]
        counts = [len(refs)]
        for group in groups:
            if group is None:
                rest = self._remaining(boundary, len(refs), keywords)
                return Args(
                    args.node,
                    refs + rest,
                    keywords,
                    Ref(boundary.root(len(refs), UNKNOWN), False),
                    UNKNOWN if scratch is UNKNOWN else None,
                ), ""
            refs += [as_refs(boundary, slot, value) for slot, value in enumerate(group, len(refs))]
            counts.append(len(group))
        words = zip((counts[0], *counts[2:]), ("operand", "output", "scratch buffer"), strict=True)
        return Args(args.node, refs, keywords), ", ".join(
            f"{n} {word}{'s' * (n != 1)}" for n, word in words if n
        )

    def _remaining(self, boundary: Boundary, start: int, keywords: dict[str, Value]) -> list[Value]:
        """A Ref of unknown structure for each further parameter that needs an argument."""
        parameters = boundary.signature.positional[start:] if boundary.signature else []
        count = sum(
            1 for parameter in parameters if parameter.default is None and parameter.name not in keywords
        )
        return [Ref(boundary.root(slot, UNKNOWN, True), False) for slot in range(start, start + count)]

    def _check_result(self, vm: Machine, boundary: Boundary, result: Value) -> None:
        if (
            not self.is_strict
            or vm.last_return is None
            or not isinstance(result, Array)
            or result.form < LEAF
        ):
            return
        frame, statement = vm.last_return
        if frame.function is boundary.trace.function and frame.call is not None and len(frame.returns) == 1:
            site = Site(frame.scope.source, statement, statement, frame.call, frame.function)
            vm.emit(events.KernelReturns(site, ("ValueError",), boundary.trace.site))

    def _check_specs(self, vm: Machine, args: Args) -> None:
        blocks = [
            handle for name in ("in_specs", "out_specs") for handle in _handles(self.option(name), "block")
        ]
        shapes = [
            h
            for names in (self.outputs_options, self.scratch_options)
            for h in _handles(self.option(*names), "shape")
        ]
        for handles, option in ((blocks, "block_shape"), (shapes, "shape")):
            for handle in handles:
                call = handle.site.node
                written = call.args[0] if isinstance(call, ast.Call) and call.args else call
                name = f"{PL}.BlockSpec" if option == "block_shape" else self.name
                spec = {**_SIZES, "none_ok": option == "block_shape"}
                require_concrete(
                    vm, handle.options.get(option, UNKNOWN), written, name, option, spec, handle.site
                )
        grid, prefetched = self.option("grid"), self.option("num_scalar_prefetch")
        axes = (
            1
            if grid is not None and kind_of(grid) == "int"
            else len(grid.items)
            if type(grid) is Seq and grid.items
            else None
        )
        extra = 0 if prefetched is None else prefetched.value if type(prefetched) is Const else None
        if axes is not None and type(extra) is int and 0 <= extra < 32:
            for block in dict.fromkeys(blocks):
                self._check_index_map(vm, args, block, axes, extra)

    def _check_index_map(self, vm: Machine, args: Args, block: Handle, axes: int, prefetched: int) -> None:
        index_map = block.options.get("index_map", UNKNOWN)
        if fault := arity_fault(vm, index_map, axes + prefetched):
            call = block.site.node
            written = call.args[1] if isinstance(call, ast.Call) and len(call.args) > 1 else call
            parts = (
                f"a grid of {axes} ax{'i' if axes == 1 else 'e'}s"
                + f" and {prefetched} prefetched" * bool(prefetched)
            )
            if self.is_strict:
                vm.emit(
                    events.WrongArity(
                        block.site.at(written),
                        ("TypeError",),
                        "index map",
                        *fault,
                        axes + prefetched,
                        parts,
                        vm.site(args.node),
                    )
                )
            return
        boundary = Boundary(vm, f"{PL}.BlockSpec", index_map, Args(args.node, []), stages=True)
        indices = [boundary.traced(axis, SIZE) for axis in range(axes)]
        refs = [Ref(boundary.root(slot, UNKNOWN, True), False) for slot in range(axes, axes + prefetched)]
        boundary.run(Args(args.node, [*indices, *refs]))
        boundary.leave(UNKNOWN)


@transform(f"{PL}.kernel", f"{GPU}.kernel")
class MeshKernel(Launcher):
    pass


@transform(f"{PL}.pallas_call")
class PallasCall(Launcher):
    outputs_options = ("out_shape",)
    scratch_options = ("scratch_shapes",)
    is_strict = True


@transform(f"{TPU}.emit_pipeline", f"{GPU}.emit_pipeline", f"{GPU}.emit_pipeline_warp_specialized")
class Pipeline(Launcher):
    """The body gets a block of each operand. On a GPU the indices come first, and a carry may follow."""

    is_entry_point = False

    def _kernel_arguments(self, boundary: Boundary, outputs: Value | None) -> tuple[Args, str]:
        args = boundary.args
        is_plain = self.name.startswith(TPU) and "_explicit_indices" not in self.options.keywords
        first: list[Value] = [] if is_plain else [UNKNOWN]
        # A tuple may be a Ref together with its indices, which gives one block.
        operands = [UNKNOWN if type(value) is Seq else value for value in args.positional]
        refs = [as_refs(boundary, slot, value) for slot, value in enumerate(operands, len(first))]
        if self.name.endswith("warp_specialized") or self.options.is_open:
            first, refs = [], []
        return Args(args.node, first + refs, star=UNKNOWN), ""
