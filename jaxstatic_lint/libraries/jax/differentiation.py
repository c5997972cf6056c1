"""`grad` and its kin."""

from __future__ import annotations

import ast
from functools import partial

from jaxstatic_lint.engine import (
    NONE,
    UNKNOWN,
    Args,
    Const,
    Native,
    Seq,
    Slot,
    Unknown,
    Value,
    constants,
    flag,
    kind_of,
    models,
    under,
)
from jaxstatic_lint.tracing import events
from jaxstatic_lint.tracing.arrays import LEAF, Array, derive, numpy_array
from jaxstatic_lint.tracing.aval import ANY_AVAL
from jaxstatic_lint.tracing.boundary import Boundary, as_array, is_declared_array
from jaxstatic_lint.tracing.context import Machine
from jaxstatic_lint.tracing.provenance import Trace
from jaxstatic_lint.tracing.pytrees import leaves_of, map_leaves
from jaxstatic_lint.tracing.transformed import Transformed, transform

_FORWARD = ("jacfwd", "jvp", "linearize", "filter_jacfwd")
_ELEMENTWISE = ("grad", "value_and_grad")


def _with_tangents(boundary: Boundary, slot: Slot, value: Value, only_arrays: bool = False) -> Value:
    def change(leaf: Value, depth: int) -> Value:
        if only_arrays and not (leaf.is_array or is_declared_array(leaf)):
            return leaf
        array = as_array(boundary.vm, leaf)
        if array is None:
            boundary.reject(slot, leaf, depth)
        if (
            array is None
            or array.aval.kind in ("int", "bool", "key")
            or (only_arrays and array.aval.kind != "float")
        ):
            return leaf if array is not None else UNKNOWN
        if not array.is_usable(boundary.vm, boundary.args.node):
            return UNKNOWN
        tangents = (*array.tangents[-2:], boundary.root(slot, leaf, True))
        return array.with_provenance(
            array.provenance._replace(tangents=tangents, trace=boundary.trace, is_direct=False)
        )

    return map_leaves(boundary.vm, value, change, boundary.args.node)


def _irreversible_loops(vm: Machine, trace: Trace, output: Value) -> list[events.LoopReversed]:
    found: list[events.LoopReversed] = []
    for leaf in (
        leaves_of(vm, output, trace.site.node) if trace.reverses and not isinstance(output, Unknown) else ()
    ):
        if isinstance(leaf, Array) and (loop := leaf.provenance.loop) is not None:
            roots = [root for root in leaf.tangents if root.trace is trace]
            found += [events.LoopReversed(loop[0], ("ValueError",), loop[1], root) for root in roots[:1]]
    return found


def _derivative(vm: Machine, boundary: Boundary, point: Value, output: Value, keeps_shape: bool) -> Value:
    """It has the structure of `point`, and is traced if that or the output is."""
    sources = [output] if isinstance(output, Array) and not output.is_numpy else []

    def change(leaf: Value, depth: int) -> Value:
        like = as_array(vm, leaf)
        if like is None or (like.form < LEAF and not like.roots):
            return UNKNOWN
        aval, name = like.aval if keeps_shape else ANY_AVAL, boundary.trace.name
        return derive(
            vm, [like, *sources], boundary.args.node, name, False, aval=aval, form=like.form, is_direct=False
        )

    return map_leaves(vm, point, change, boundary.args.node)


@transform(*under("jax", "grad value_and_grad jacfwd jacrev jacobian hessian"))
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
        has_axes = isinstance(leaf, Array) and leaf.aval.has_axes
        return numpy_array(vm.heap.clock, leaf.aval) if isinstance(leaf, Array) and has_axes else UNKNOWN

    point = map_leaves(vm, args.at(1, "args"), change, args.node)
    if type(point) is Seq and point.items is not None:
        args.at(0, "f").call(vm, Args(args.node, list(point.items)))
    return NONE


def without_tangents(vm: Machine, tree: Value, node: ast.AST) -> Value:
    def change(leaf: Value, depth: int) -> Value:
        if not isinstance(leaf, Array) or not leaf.tangents:
            return leaf
        return leaf.with_provenance(leaf.provenance.without_tangents())

    return map_leaves(vm, tree, change, node)


@models("jax.lax.stop_gradient")
def stop_gradient(vm: Machine, args: Args) -> Value:
    def change(leaf: Value, depth: int) -> Value:
        is_unchanged = (
            isinstance(leaf, Array) and not leaf.is_numpy and (leaf.roots or not vm.context.staging)
        )
        return leaf if is_unchanged else UNKNOWN

    return map_leaves(vm, without_tangents(vm, args.at(0, "x"), args.node), change, args.node)
