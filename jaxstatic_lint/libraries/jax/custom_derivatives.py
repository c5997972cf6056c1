"""`custom_jvp` and `custom_vjp`."""

from __future__ import annotations

import ast

from jaxstatic_lint.engine import NONE, UNKNOWN, Args, Cells, Const, Native, Value, get_item
from jaxstatic_lint.libraries.jax.differentiation import without_tangents
from jaxstatic_lint.tracing import events
from jaxstatic_lint.tracing.arrays import Array
from jaxstatic_lint.tracing.boundary import Boundary
from jaxstatic_lint.tracing.context import Machine
from jaxstatic_lint.tracing.hashing import unhashable_part
from jaxstatic_lint.tracing.markings import Marking
from jaxstatic_lint.tracing.transformed import Transformed, transform


@transform("jax.custom_jvp", "jax.custom_vjp")
class CustomDerivative(Transformed):
    is_entry_point = False

    def __init__(self, vm: Machine, name: str, function: Value, options: Args) -> None:
        super().__init__(vm, name, function, options)
        self.rules = Cells(vm.heap.clock)
        names = options.get(1, "nondiff_argnames")
        self.marking = Marking(options.get(0, "nondiff_argnums"), names, function.signature(vm), True)
        self.marking.unite()

    def attribute(self, vm: Machine, name: str, node: ast.AST) -> Value:
        def define(vm: Machine, args: Args) -> Value:
            vm.heap.write(self.rules, "first", args.at(0, "fwd"))
            vm.heap.write(self.rules, "second", args.at(1, "bwd"))
            return args.at(0) if name == "defjvp" else NONE

        return Native(define) if name in ("defjvp", "defvjp") else UNKNOWN

    def _resolved(self, args: Args) -> Args | None:
        """Keywords and defaults become positional, as JAX makes them."""
        signature = self.marking.signature
        if signature is None or args.is_open:
            return None
        values = list(args.positional)
        for parameter in signature.positional[len(values) :]:
            values.append(args.keywords.get(parameter.name) or parameter.default or UNKNOWN)
        return Args(args.node, values, shift=args.shift)

    def run(self, vm: Machine, args: Args) -> Value:
        resolved, traces = self._resolved(args), vm.context.traces
        if not traces:
            return self.function.call(vm, args)
        if resolved is None or not self.marking.is_known:
            return UNKNOWN
        if self.short_name == "custom_vjp" and self._has_traced_option(vm, resolved):
            return UNKNOWN
        primals = resolved.map(lambda slot, value: without_tangents(vm, value, args.node))
        count = len(primals.positional)
        if traces[-1].stages:
            boundary = Boundary(vm, self.name, self.function, primals, stages=True, by=self)
            inner = primals.map(
                lambda slot, v: (
                    v if self.marking.covers(slot, count) else boundary.traced(slot, v, reports=False)
                )
            )
            result = boundary.leave(boundary.run(inner))
        elif traces[-1].differentiates and any(map(_has_tangents, resolved.positional)):
            result = self._run_rules(vm, primals)
        elif any(trace.differentiates for trace in traces):
            return UNKNOWN
        else:
            result = self.function.call(vm, primals)
        return without_tangents(vm, result, args.node)

    def _has_traced_option(self, vm: Machine, args: Args) -> bool:
        for slot, value in args.slots():
            found = unhashable_part(value) if self.marking.covers(slot, len(args.positional)) else None
            if found and isinstance(part := found[0], Array) and part.roots and part.is_usable(vm, args.node):
                boundary = Boundary(vm, self.name, self.function, args, stages=False, by=self)
                site, name = boundary.argument(slot), boundary.name_of(slot)
                vm.emit(
                    events.TracedStatic(
                        site, ("UnexpectedTracerError",), boundary.trace, name, slot, part, found[1]
                    )
                )
                return True
        return False

    def _run_rules(self, vm: Machine, primals: Args) -> Value:
        first, second = (self.rules.cells.get(name, UNKNOWN) for name in ("first", "second"))
        node, count = primals.node, len(primals.positional)
        fixed = [value for slot, value in primals.slots() if self.marking.covers(slot, count)]
        if self.short_name == "custom_jvp":
            varying = [value for slot, value in primals.slots() if not self.marking.covers(slot, count)]
            return get_item(
                vm, first.call(vm, Args(node, [*fixed, vm.new_tuple(*varying), UNKNOWN])), Const(0), node
            )
        forward = first.call(vm, primals)
        output, residuals = (get_item(vm, forward, Const(index), node) for index in range(2))
        second.call(
            vm,
            Args(
                node,
                [
                    *fixed,
                    residuals if residuals.is_array else UNKNOWN,
                    output.another() if output.is_array else UNKNOWN,
                ],
            ),
        )
        return output


def _has_tangents(value: Value) -> bool:
    return isinstance(value, Array) and bool(value.tangents)
