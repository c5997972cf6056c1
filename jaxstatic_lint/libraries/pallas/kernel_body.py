"""What kernels call: Pallas's own control flow, scoped memory and dynamic slices; and `jax.new_ref`."""

from __future__ import annotations

import ast
from collections.abc import Callable

from jaxstatic_lint.engine import (
    FALSE,
    NONE,
    SIZE,
    TRUE,
    UNKNOWN,
    Args,
    Const,
    Native,
    Static,
    Value,
    models,
    under,
)
from jaxstatic_lint.libraries.jax.api_calls import require_concrete
from jaxstatic_lint.libraries.jax.control_flow import counted_loop, trace_branches
from jaxstatic_lint.libraries.pallas.launchers import GPU, PL, as_refs
from jaxstatic_lint.tracing import events
from jaxstatic_lint.tracing.arrays import Array
from jaxstatic_lint.tracing.boundary import Boundary
from jaxstatic_lint.tracing.context import Machine
from jaxstatic_lint.tracing.handles import is_absent
from jaxstatic_lint.tracing.provenance import Root
from jaxstatic_lint.tracing.refs import Ref

_SIZE = {
    "raises": [
        "TypeError",
        "ValueError",
        "AssertionError",
        "NotImplementedError",
        events.BOOL_ERROR,
        events.INDEX_ERROR,
    ],
    "none_ok": True,
}


@models(f"{PL}.when")
def when(vm: Machine, args: Args) -> Value:
    condition = args.at(0, "condition")

    def decorate(vm: Machine, target: Args) -> Value:
        def run() -> Value:
            return target.at(0).call(vm, Args(target.node, []))

        if isinstance(condition, Array):
            trace_branches(vm, f"{PL}.when", [target.at(0), UNKNOWN], condition, Args(target.node, []))
        elif (truth := condition.truth(vm, args.node) if type(condition) is Const else None) is TRUE:
            run()
        elif truth is not FALSE:
            # A Python bool decides as an `if` does.
            vm.explore([run, lambda: NONE], type(condition) is not Static or condition.doubtful)
        return NONE

    return Native(decorate)


@models(f"{PL}.loop")
def loop(vm: Machine, args: Args) -> Value:
    given = args.get(None, "init_carry")
    start = None if is_absent(given) else given
    return Native(lambda vm, target: counted_loop(vm, f"{PL}.loop", target.at(0), target, start, False))


@models(f"{PL}.run_scoped")
def run_scoped(vm: Machine, args: Args) -> Value:
    function, memory = args.at(0, "f"), args.drop(1, "collective_axes")
    boundary = Boundary(vm, f"{PL}.run_scoped", function, memory, stages=True)
    return boundary.leave(boundary.run(memory.map(lambda slot, value: as_refs(boundary, slot, value))))


@models(*under(GPU, "nd_loop dynamic_scheduling_loop warp_map"), f"{PL}.core_map")
def runs_body(vm: Machine, args: Args) -> Value:
    def decorate(vm: Machine, target: Args) -> Value:
        boundary = Boundary(vm, f"{PL}.loop", target.at(0), Args(target.node, []), stages=True)
        boundary.run(Args(target.node, [], star=UNKNOWN))
        return boundary.leave(UNKNOWN, only_arrays=True)

    return Native(decorate)


class _Window(Value):
    """A copy between memories may take one of traced size, but a load or a store may not."""

    __slots__ = ("check",)

    def __init__(self, check: Callable[[Machine], None]) -> None:
        self.check = check

    def convert(self, vm: Machine, how: str, node: ast.AST) -> None:
        if how == "window":
            self.check(vm)


@models(*under(PL, "ds dslice"))
def dynamic_slice(vm: Machine, args: Args) -> Value:
    size, site = args.at(1, "size"), vm.site(args.node)
    written = args.node_of("size" if "size" in args.keywords else 1)
    return _Window(lambda vm: require_concrete(vm, size, written, f"{PL}.ds", "size", _SIZE, site))


@models("jax.new_ref", "jax.ref.new_ref")
def new_ref(vm: Machine, args: Args) -> Value:
    staging = vm.context.staging
    return Ref(Root("staged", staging, vm.site(args.node), "jax.new_ref") if staging else None)


@models(f"{PL}.num_programs")
def grid_size(vm: Machine, args: Args) -> Value:
    return SIZE
