"""Optimistix's four problems. Each traces `fn(y, args)`, where only the arrays in `args` are traced."""

from __future__ import annotations

import ast
from functools import partial

from jaxstatic_lint.engine import (
    HANDLERS,
    NONE,
    UNKNOWN,
    Args,
    Seq,
    Value,
    flag,
    under,
    words,
)
from jaxstatic_lint.libraries.equinox.modules import module_class
from jaxstatic_lint.libraries.equinox.solving import (
    Callback,
    carrier,
    outcome,
    require_hashable,
    require_instances,
    require_numbers,
    require_options,
)
from jaxstatic_lint.tracing.avals import shapes
from jaxstatic_lint.tracing.avals.mismatches import wrong_shape
from jaxstatic_lint.tracing.context import Machine
from jaxstatic_lint.tracing.contracts.updates import require_alike
from jaxstatic_lint.tracing.library_classes import reject
from jaxstatic_lint.tracing.trees.pytree_classes import by_name, class_name, computed
from jaxstatic_lint.tracing.trees.pytrees import leaves_of, map_leaves
from jaxstatic_lint.tracing.trees.structure import flatten, paired_leaves
from jaxstatic_lint.tracing.values.arrays import Array
from jaxstatic_lint.tracing.values.handles import is_absent
from jaxstatic_lint.tracing.values.operands import aval_of

_GAUSS_NEWTON = words("Dogleg GaussNewton IndirectLevenbergMarquardt LevenbergMarquardt")
_BRACKETING = words("Bisection GoldenSearch")
_OTHERS = words("BFGS DFP LBFGS NelderMead NonlinearCG Chord Newton FixedPointIteration")
_SOLUTION = module_class("optimistix.Solution", "value result aux stats state")

for _name in _GAUSS_NEWTON | _BRACKETING | _OTHERS | {"GradientDescent", "OptaxMinimiser"}:
    carrier(f"optimistix.{_name}")


def _forward_differentiated(callback: Callback, unknowns: Value) -> Value:
    trace = callback.boundary.trace
    trace.differentiates = True

    def change(leaf: Value, depth: int) -> Value:
        if not isinstance(leaf, Array):
            return leaf
        return leaf.with_provenance(leaf.provenance._replace(tangents=(*leaf.tangents, *leaf.roots[:1])))

    return map_leaves(callback.vm, unknowns, change, callback.node)


def _without_aux(
    vm: Machine, node: ast.AST, name: str, result: Value, has_aux: bool | None
) -> tuple[Value, Value]:
    if not has_aux:
        return (UNKNOWN, UNKNOWN) if has_aux is None else (result, NONE)
    items = result.items if type(result) is Seq else None
    if items is not None and len(items) == 2:
        return items[0], items[1]
    if items is not None or aval_of(vm, result).rank == 0:
        problem = f"`{name}` has `has_aux=True`, but its function does not return a pair"
        reject(vm, node, "TypeError ValueError", problem, "return `(value, aux)`, or drop `has_aux`")
    return UNKNOWN, UNKNOWN


def _check_output(vm: Machine, node: ast.AST, name: str, solver: str, unknowns: Value, output: Value) -> None:
    if name.endswith("minimise") and type(output) is Seq:
        problem = f"`{name}` needs one scalar from its function, but gets a {output.kind}"
        reject(vm, node, "ValueError", problem, "pass `has_aux=True` if the rest is only for you")
    elif name.endswith("minimise") and (aval := aval_of(vm, output)).has_axes:
        advice = "reduce it with `jnp.sum`, or hand residuals to `optimistix.least_squares`"
        wrong_shape(
            vm, node, "ValueError", name, f"needs a scalar from its function, but gets {aval}", (), advice
        )
    elif name.endswith("fixed_point") and solver == "FixedPointIteration":
        if not require_alike(vm, node, name, ("the function's result", output), ("`y0`", unknowns)):
            return
        for _, one, other in paired_leaves(flatten(vm, output, node), flatten(vm, unknowns, node)):
            found, wanted = aval_of(vm, one), aval_of(vm, other)
            if shapes.surely_differ(found, wanted):
                problem = f"starts from {wanted}, but its function returns {found}"
                wrong_shape(vm, node, "ValueError", name, problem, (), "return the shape of `y`")


def _solve(name: str, vm: Machine, args: Args) -> Value:
    node, given = args.node, by_name(args, "fn solver y0 args options", args=NONE, options=NONE)
    function, start = given.get("fn", UNKNOWN), given.get("y0", UNKNOWN)
    solver = class_name(given.get("solver")).removeprefix("optimistix.")
    require_options(vm, args, name, "max_steps", "throw")
    if not require_instances(vm, args, name, given) or not require_numbers(vm, node, name, "y0", start):
        return UNKNOWN
    if solver in _BRACKETING and is_absent(given["options"]):
        advice = "pass `options=dict(lower=..., upper=...)`"
        return reject(vm, node, "KeyError", f"`{solver}` needs an interval to search", advice)
    require_hashable(vm, node, name, vm.new_tuple(given["args"], function))
    callback = Callback(vm, name, function, node)
    unknowns = point = callback.floats(0, start)
    if solver in _GAUSS_NEWTON and is_absent(given["options"]) and name.endswith("least_squares"):
        point = _forward_differentiated(callback, unknowns)
    result = callback.run(
        [point, callback.boundary.arrays_traced(1, given["args"])], "its function", "y, args"
    )
    output, aux = _without_aux(vm, node, name, result, flag(args, "has_aux", False))
    leave = callback.boundary.leave
    output, aux, unknowns = leave(output), leave(aux), leave(unknowns)
    _check_output(vm, node, name, solver, unknowns, output)
    sources = leaves_of(vm, output, node)

    def solved(leaf: Value, depth: int) -> Value:
        if not isinstance(leaf, Array):
            return UNKNOWN
        return computed(vm, (leaf, *sources), node, name, leaf.aval, leaf.form)

    value = map_leaves(vm, unknowns, solved, node)
    return _SOLUTION.make(vm, value=value, aux=aux, **outcome(vm, node, name, "num_steps"))


for _name in under("optimistix", "minimise root_find least_squares fixed_point"):
    HANDLERS[_name] = partial(_solve, _name)
