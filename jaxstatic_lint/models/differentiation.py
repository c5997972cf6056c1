"""`grad` and its kin, and custom derivative rules."""

from __future__ import annotations

import ast
from functools import partial

from jaxstatic_lint.engine.arguments import Args, Slot
from jaxstatic_lint.engine.containers import Seq, constants
from jaxstatic_lint.engine.heap import Mutable
from jaxstatic_lint.engine.library import models, under
from jaxstatic_lint.engine.machine import Machine
from jaxstatic_lint.engine.objects import Native
from jaxstatic_lint.engine.records import flag
from jaxstatic_lint.engine.subscripts import get_item
from jaxstatic_lint.engine.values import NONE, UNKNOWN, Const, Unknown, Value, kind_of
from jaxstatic_lint.models import events
from jaxstatic_lint.models.arrays import LEAF, Array, derive, numpy_array
from jaxstatic_lint.models.boundary import Boundary, as_array, is_declared_array
from jaxstatic_lint.models.hashing import unhashable_part
from jaxstatic_lint.models.markings import Marking
from jaxstatic_lint.models.pytrees import leaves_of, map_leaves
from jaxstatic_lint.models.tracing import Trace
from jaxstatic_lint.models.transformed import Transformed, transform

_FORWARD = ("jacfwd", "jvp", "linearize", "filter_jacfwd")
_ELEMENTWISE = ("grad", "value_and_grad")


def _with_tangents(boundary: Boundary, slot: Slot, value: Value, only_arrays: bool = False) -> Value:
    def change(leaf: Value, depth: int) -> Value:
        if only_arrays and not (leaf.is_array or is_declared_array(leaf)):
            return leaf
        array = as_array(boundary.vm, leaf)
        if array is None:
            boundary.reject(slot, leaf, depth)
        if array is None or array.dtype in ("int", "bool", "key") or (only_arrays and array.dtype != "float"):
            return leaf if array is not None else UNKNOWN
        if not array.is_usable(boundary.vm, boundary.args.node):
            return UNKNOWN
        array.tangents = (*array.tangents[-2:], boundary.root(slot, leaf, True))
        array.trace, array.is_direct = boundary.trace, False
        return array

    return map_leaves(boundary.vm, value, change, boundary.args.node)


def _irreversible_loops(vm: Machine, trace: Trace, output: Value) -> list[events.LoopReversed]:
    found: list[events.LoopReversed] = []
    for leaf in (
        leaves_of(vm, output, trace.site.node) if trace.reverses and not isinstance(output, Unknown) else ()
    ):
        if isinstance(leaf, Array) and leaf.loop is not None:
            roots = [root for root in leaf.tangents if root.trace is trace]
            found += [
                events.LoopReversed(leaf.loop[0], ("ValueError",), leaf.loop[1], root) for root in roots[:1]
            ]
    return found


def _derivative(vm: Machine, boundary: Boundary, point: Value, output: Value, keeps_shape: bool) -> Value:
    """It has the structure of `point`, and is traced if that or the output is."""
    sources = [output] if isinstance(output, Array) and not output.is_numpy else []

    def change(leaf: Value, depth: int) -> Value:
        like = as_array(vm, leaf)
        if like is None or (like.form < LEAF and not like.roots):
            return UNKNOWN
        result = derive(vm, [like, *sources], boundary.args.node, boundary.trace.name, False)
        if isinstance(result, Array):
            result.form, result.is_direct = like.form, False
            return result.with_shape(like.shape, like.rank) if keeps_shape else result
        return result

    return map_leaves(vm, point, change, boundary.args.node)


@transform(
    *under("jax", "grad value_and_grad jacfwd jacrev jacobian hessian"),
    *under("flax.nnx", "grad value_and_grad"),
    *under("equinox", "filter_grad filter_value_and_grad"),
)
class Grad(Transformed):
    def run(self, vm: Machine, args: Args) -> Value:
        is_jax = self.name.startswith("jax.")
        kind = self.short_name.removeprefix("filter_")
        given = self.options.get(0, "argnums") or Const(0)
        numbers = constants(given)
        boundary = Boundary(vm, self.name, self.function, args, stages=False, by=self)
        boundary.trace.reverses, boundary.trace.differentiates = kind not in _FORWARD, True

        def argument(slot: Slot, value: Value) -> Value:
            if numbers is None:
                return UNKNOWN if kind_of(value) == "float" else value
            return _with_tangents(boundary, slot, value, not is_jax) if slot in numbers else value

        result = boundary.run(args.map(argument))
        has_aux = flag(self.options, "has_aux", False) if len(self.options.positional) < 2 else None
        pair = result.items if type(result) is Seq else None
        output = result if has_aux is False else pair[0] if has_aux and pair else UNKNOWN
        for event in _irreversible_loops(vm, boundary.trace, output):
            vm.emit(event)
        output = boundary.leave(output)
        aux = boundary.leave(pair[1], only_arrays=True) if has_aux and pair and len(pair) == 2 else UNKNOWN
        if has_aux is None:
            return UNKNOWN
        derivative: Value = UNKNOWN
        point = (
            args.at(given.value)
            if type(given) is Const and type(given.value) is int and given.value >= 0
            else UNKNOWN
        )
        if is_jax and (
            kind in _ELEMENTWISE or (isinstance(output, Array) and output.form >= LEAF and point.is_array)
        ):
            derivative = _derivative(vm, boundary, point, output, kind in _ELEMENTWISE)
        if kind == "value_and_grad":
            return vm.new_tuple(vm.new_tuple(output, aux) if has_aux else output, derivative)
        return vm.new_tuple(derivative, aux) if has_aux else derivative


def _linearised(name: str, vm: Machine, args: Args, primals: Args) -> Value:
    boundary = Boundary(vm, name, args.at(0, "fun"), primals, stages=False)
    boundary.trace.reverses, boundary.trace.differentiates = name == "jax.vjp", True
    result = boundary.run(primals.map(partial(_with_tangents, boundary)))
    if flag(args, "has_aux", False) is not False:
        return boundary.leave(UNKNOWN)
    loops = _irreversible_loops(vm, boundary.trace, result)

    def pull_back(vm: Machine, cotangents: Args) -> Value:
        for event in loops:
            vm.emit(
                events.LoopReversed(
                    event.site, event.raises, event.loop, event.root, vm.site(cotangents.node)
                )
            )
        return UNKNOWN

    return vm.new_tuple(boundary.leave(result), Native(pull_back) if loops else UNKNOWN)


@models("jax.jvp")
def jvp(vm: Machine, args: Args) -> Value:
    primals = args.at(1, "primals")
    items = primals.items if type(primals) is Seq else None
    return _linearised(
        "jax.jvp", vm, args, Args(args.node, list(items or ()), star=None if items else UNKNOWN)
    )


@models("jax.vjp")
def vjp(vm: Machine, args: Args) -> Value:
    return _linearised("jax.vjp", vm, args, args.drop(1, *args.keywords))


@models("jax.linearize")
def linearize(vm: Machine, args: Args) -> Value:
    return _linearised("jax.linearize", vm, args, args.drop(1, *args.keywords))


@models("jax.test_util.check_grads")
def check_grads(vm: Machine, args: Args) -> Value:
    """For its finite differences, it calls the function with NumPy arrays."""

    def change(leaf: Value, depth: int) -> Value:
        return numpy_array(vm.heap.clock, leaf.rank) if isinstance(leaf, Array) and leaf.rank else UNKNOWN

    point = map_leaves(vm, args.at(1, "args"), change, args.node)
    if type(point) is Seq and point.items is not None:
        args.at(0, "f").call(vm, Args(args.node, list(point.items)))
    return NONE


def without_tangents(vm: Machine, tree: Value, node: ast.AST) -> Value:
    def change(leaf: Value, depth: int) -> Value:
        if not isinstance(leaf, Array) or not leaf.tangents:
            return leaf
        array = leaf.copy()
        array.tangents, array.loop = (), None
        array.trace = array.trace if array.roots else None
        return array

    return map_leaves(vm, tree, change, node)


@models("jax.lax.stop_gradient")
def stop_gradient(vm: Machine, args: Args) -> Value:
    def change(leaf: Value, depth: int) -> Value:
        is_unchanged = (
            isinstance(leaf, Array) and not leaf.is_numpy and (leaf.roots or not vm.context.staging)
        )
        return leaf if is_unchanged else UNKNOWN

    return map_leaves(vm, without_tangents(vm, args.at(0, "x"), args.node), change, args.node)


class _Rules(Mutable):
    __slots__ = ()


@transform("jax.custom_jvp", "jax.custom_vjp")
class CustomDerivative(Transformed):
    is_entry_point = False

    def __init__(self, vm: Machine, name: str, function: Value, options: Args) -> None:
        super().__init__(vm, name, function, options)
        self.rules = _Rules()
        self.rules.born, self.rules.cells = vm.heap.clock, {}
        names = options.get(1, "nondiff_argnames")
        self.marking = Marking(options.get(0, "nondiff_argnums"), names, function.signature(vm), True)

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
