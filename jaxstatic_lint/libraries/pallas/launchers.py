"""Launching Pallas kernels: `pallas_call`, its specs, and the launchers built on meshes and pipelines."""

from __future__ import annotations

import ast
from collections.abc import Sequence

from jaxstatic_lint.engine import (
    NUMBER_KINDS,
    SIZE,
    UNKNOWN,
    Args,
    AssumedCall,
    Dict,
    Function,
    Instance,
    Partial,
    Seq,
    Site,
    Slot,
    Value,
    kind_of,
    models,
    under,
)
from jaxstatic_lint.libraries.jax.api_calls import require_concrete
from jaxstatic_lint.libraries.pallas.blocks import Launch, block_aval, buffer_aval
from jaxstatic_lint.tracing import events
from jaxstatic_lint.tracing.avals import sizes
from jaxstatic_lint.tracing.boundary import Boundary, is_declared_array
from jaxstatic_lint.tracing.context import Machine
from jaxstatic_lint.tracing.registry import ALIASES
from jaxstatic_lint.tracing.transformed import Transformed, transform
from jaxstatic_lint.tracing.trees.pytrees import map_leaves
from jaxstatic_lint.tracing.trees.shape_structs import as_structs
from jaxstatic_lint.tracing.values.arrays import LEAF, Array, derive
from jaxstatic_lint.tracing.values.handles import Handle, carries, is_absent, is_handle
from jaxstatic_lint.tracing.values.refs import Ref

PL, TPU, GPU = (f"jax.experimental.pallas{part}" for part in ("", ".tpu", ".mosaic_gpu"))
ALIASES["jax.pallas"] = PL
_GRID_OPTIONS = "grid in_specs out_specs scratch_shapes"
_SIZES = {"raises": ["TypeError", "ValueError", events.BOOL_ERROR, events.INDEX_ERROR, events.CONCRETE_ERROR]}

carries(
    "shape", "shape dtype", "jax.ShapeDtypeStruct", *under(TPU, "VMEM SMEM HBM"), *under(GPU, "SMEM GMEM ACC")
)
carries("block", "block_shape index_map", f"{PL}.BlockSpec", f"{GPU}.BlockSpec")
carries("axis", "block_size", *under(PL, "Blocked Element"))
carries("squeezed", "", f"{PL}.Squeezed")
carries("grid", _GRID_OPTIONS, f"{PL}.GridSpec")
carries("grid", "num_scalar_prefetch " + _GRID_OPTIONS, f"{TPU}.PrefetchScalarGridSpec")


@models("jax.ShapeDtypeStruct.like")
def struct_like(vm: Machine, args: Args) -> Value:
    return as_structs(vm, args.at(0), args.node) if args.at(0).is_one_array else UNKNOWN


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


def grid_rank(grid: Value) -> int | None:
    return 1 if kind_of(grid) == "int" else len(grid.items) if type(grid) is Seq and grid.items else None


def _each_spec(specs: Value | None, count: int) -> Sequence[Value | None]:
    """The specs for that many operands or outputs."""
    if type(specs) is Seq and specs.items is not None and len(specs.items) == count:
        return specs.items
    return [specs if specs is None or (count == 1 and type(specs) is not Seq) else UNKNOWN] * count


def as_refs(
    boundary: Boundary,
    slot: Slot,
    value: Value,
    launcher: Transformed | None = None,
    spec: Value | None = None,
) -> Value:
    """Each leaf becomes a Ref, of a block if there is a `spec`. With a `launcher`, it is an operand."""

    def change(leaf: Value, depth: int) -> Value:
        root = boundary.root(slot, leaf, True)
        aval = block_aval(UNKNOWN if depth and spec else spec, buffer_aval(boundary.vm, leaf))
        ref = Ref(root, _is_one(leaf) or (not depth and is_handle(spec, "block")), aval)
        ref.declared = next((given.site for given in (spec, leaf) if isinstance(given, Handle)), None)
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
        indices = self._check_specs(vm, args)
        boundary = Boundary(vm, self.name, self.function, args, stages=True, by=self)
        outputs = self.option(*self.outputs_options)
        fits = not self.is_strict or self._fits(vm, args, indices)
        inner, parts = self._kernel_arguments(boundary, outputs)
        fault = (
            self.is_strict
            and not inner.is_open
            and arity_fault(vm, self.function, len(inner.positional), frozenset(inner.keywords))
        )
        if fault and fits:
            call = vm.site(args.node)
            vm.emit(
                events.WrongArity(call, ("TypeError",), "kernel", *fault, len(inner.positional), parts, call)
            )
        elif fits:
            vm.last_return = None
            self._check_result(vm, boundary, boundary.run(inner))
        boundary.leave(UNKNOWN)

        def output(leaf: Value, depth: int) -> Value:
            operands = [value for value in args.positional if isinstance(value, Array)]
            if not is_handle(leaf, "shape") and not leaf.is_one_array:
                return UNKNOWN
            return derive(vm, operands, args.node, self.name, False, aval=buffer_aval(vm, leaf))

        return map_leaves(vm, outputs or UNKNOWN, output, args.node)

    def _prefetched(self) -> int | None:
        given = self.option("num_scalar_prefetch")
        count = 0 if given is None else sizes.number(given)
        return count if count is not None and 0 <= count < 32 else None

    def _fits(self, vm: Machine, args: Args, indices: dict[Handle, Value]) -> bool:
        launch, start = Launch(vm, args.node), self._prefetched()
        in_specs, out_specs, outputs = map(self.option, ("in_specs", "out_specs", "out_shape"))
        launch.check_grid(self.option("grid"))
        launch.check_outputs(outputs)
        if start is not None and not args.is_open and type(args.node) is not AssumedCall:
            if in_specs is not None:
                launch.check_specs("in_specs", in_specs, vm.new_tuple(*args.positional[start:]), indices)
            aliases = self.options.get(None, "input_output_aliases")
            launch.check_aliases(aliases, args.positional, _members(outputs) or (UNKNOWN,))
        if out_specs is not None and outputs is not None:
            launch.check_specs("out_specs", out_specs, outputs, indices)
        return not launch.is_refused

    def _operand_specs(self, args: Args) -> Sequence[Value | None]:
        start, count = self._prefetched(), len(args.positional)
        if not self.is_strict or start is None or start > count or args.is_open:
            return [UNKNOWN] * count
        return [*[None] * start, *_each_spec(self.option("in_specs"), count - start)]

    def _kernel_arguments(self, boundary: Boundary, outputs: Value | None) -> tuple[Args, str]:
        args = boundary.args
        operands = zip(args.positional, self._operand_specs(args), strict=True)
        refs = [as_refs(boundary, slot, value, self, spec) for slot, (value, spec) in enumerate(operands)]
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
        out_specs = self.option("out_specs") if self.is_strict else UNKNOWN
        for group, specs in zip(groups, (None, out_specs, None), strict=True):
            if group is None:
                rest = self._remaining(boundary, len(refs), keywords)
                return Args(
                    args.node,
                    refs + rest,
                    keywords,
                    Ref(boundary.root(len(refs), UNKNOWN), False),
                    UNKNOWN if scratch is UNKNOWN else None,
                ), ""
            for value, spec in zip(group, _each_spec(specs, len(group)), strict=True):
                refs.append(as_refs(boundary, len(refs), value, None, spec))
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

    def _check_specs(self, vm: Machine, args: Args) -> dict[Handle, Value]:
        """Returns what each spec's index map gives."""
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
        axes, prefetched = grid_rank(self.option("grid") or UNKNOWN), self._prefetched()
        if axes is None or prefetched is None:
            return {}
        return {
            block: self._run_index_map(vm, args, block, axes, prefetched) for block in dict.fromkeys(blocks)
        }

    def _run_index_map(self, vm: Machine, args: Args, block: Handle, axes: int, prefetched: int) -> Value:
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
            return UNKNOWN
        boundary = Boundary(vm, f"{PL}.BlockSpec", index_map, Args(args.node, []), stages=True)
        indices = [boundary.traced(axis, SIZE) for axis in range(axes)]
        refs = [Ref(boundary.root(slot, UNKNOWN, True), False) for slot in range(axes, axes + prefetched)]
        result = boundary.run(Args(args.node, [*indices, *refs]))
        boundary.leave(UNKNOWN)
        return result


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
        refs = [as_refs(boundary, slot, v, None, UNKNOWN) for slot, v in enumerate(operands, len(first))]
        if self.name.endswith("warp_specialized") or self.options.is_open:
            first, refs = [], []
        return Args(args.node, first + refs, star=UNKNOWN), ""
