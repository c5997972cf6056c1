"""The options of `diffeqsolve` that do not go together."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from jaxstatic_lint.engine import UNKNOWN, Args, Const, Function, Seq, Value
from jaxstatic_lint.libraries.diffrax.parts import (
    IMPLICIT,
    OF_TWO_TERMS,
    SOLVERS,
    WITHOUT_ERROR_ESTIMATE,
    kind,
)
from jaxstatic_lint.libraries.equinox.solving import require_instances
from jaxstatic_lint.tracing.context import Machine
from jaxstatic_lint.tracing.events.library_events import ContractBroken
from jaxstatic_lint.tracing.library_classes import reject
from jaxstatic_lint.tracing.trees.pytree_classes import held
from jaxstatic_lint.tracing.trees.pytrees import leaves_of
from jaxstatic_lint.tracing.values.arrays import Array
from jaxstatic_lint.tracing.values.handles import is_absent

NAME = "diffrax.diffeqsolve"
_DEFAULT_ADJOINT = "RecursiveCheckpointAdjoint"
_FORWARD = ("jacfwd", "jvp", "filter_jacfwd", "filter_jvp", "least_squares")


def _is_on(saveat: Value, name: str) -> bool:
    flag = held(saveat, name)
    return type(flag) is Const and bool(flag.value)


def _misplaced(given: dict[str, Value]) -> Iterator[tuple[str, str]]:
    terms, solver, saveat = given.get("terms"), kind(given.get("solver")), given["saveat"]
    if "dt0" not in given:
        yield "is called without `dt0`", "pass a first step size, or `dt0=None` with an adaptive controller"
    if type(terms) is Function:
        yield "is given a bare function as its terms", "wrap it in `diffrax.ODETerm`"
    if solver in OF_TWO_TERMS and kind(terms) == "ODETerm":
        yield f"is given one `ODETerm`, but `{solver}` takes two terms", "pass a `diffrax.MultiTerm` of two"
    if solver in SOLVERS - OF_TWO_TERMS - {"SemiImplicitEuler"} and type(terms) is Seq:
        yield (
            f"is given a {terms.kind} of terms, but `{solver}` takes one",
            "join them with `diffrax.MultiTerm`",
        )
    if saveat.is_one_array or type(saveat) is Seq:
        yield "is given bare times as `saveat`", "pass `saveat=diffrax.SaveAt(ts=...)`"


def _conflicts(given: dict[str, Value]) -> Iterator[tuple[str, str]]:
    solver, saveat, adjoint = given.get("solver"), given["saveat"], adjoint_of(given["adjoint"])
    chosen = given["stepsize_controller"]
    controller = "ConstantStepSize" if is_absent(chosen) else kind(chosen)
    adaptive = "pass `stepsize_controller=diffrax.PIDController(rtol=..., atol=...)`"
    if controller == "ConstantStepSize" and is_absent(given.get("dt0")):
        yield "has `dt0=None`, but takes steps of a constant size", f"give `dt0` a value, or {adaptive}"
    if (
        controller == "StepTo"
        and (type(step := given["dt0"]) is Const or step.is_one_array)
        and not is_absent(step)
    ):
        yield "has a `dt0`, but `StepTo` chooses the steps", "pass `dt0=None`"
    if controller == "PIDController" and kind(solver) in WITHOUT_ERROR_ESTIMATE:
        problem = f"has an adaptive controller, but `{kind(solver)}` gives no estimate of its error"
        yield problem, "use a solver such as `Tsit5` or `Heun`, or wrap this one in `diffrax.HalfSolver`"
    is_fixed = controller in ("ConstantStepSize", "StepTo")
    if is_fixed and kind(solver) in IMPLICIT and is_absent(held(solver, "root_finder")):
        problem = f"takes fixed steps, so the implicit solver `{kind(solver)}` has no tolerances"
        yield problem, f"{adaptive}, or give the solver a `root_finder` with its own"
    is_unbounded = _is_on(saveat, "steps") or _is_on(saveat, "dense")
    if is_unbounded and "max_steps" in given and is_absent(given["max_steps"]):
        yield "has `max_steps=None`, but saves something at each step", "give `max_steps` a number"
    if adjoint == "BacksolveAdjoint" and (is_unbounded or kind(given["event"]) == "Event"):
        yield "uses `BacksolveAdjoint` with an event, or with saving at each step", "use the default adjoint"
    if adjoint in (_DEFAULT_ADJOINT, "BacksolveAdjoint") and _has_unsafe_noise(given.get("terms", UNKNOWN)):
        yield f"uses `{adjoint}` with `UnsafeBrownianPath`", "use `diffrax.VirtualBrownianTree`"


def _has_unsafe_noise(term: Value) -> bool:
    parts = held(term, "terms")
    return kind(held(term, "control")) == "UnsafeBrownianPath" or (
        type(parts) is Seq and any(map(_has_unsafe_noise, parts.members()))
    )


def adjoint_of(given: Value) -> str:
    return _DEFAULT_ADJOINT if is_absent(given) else kind(given)


def is_usable(vm: Machine, args: Args, given: dict[str, Value]) -> bool:
    if not require_instances(vm, args, NAME, given):
        return False
    for raises, found in (
        ("TypeError ValueError AttributeError", _misplaced(given)),
        ("ValueError RuntimeError", _conflicts(given)),
    ):
        for problem, advice in found:
            reject(vm, args.node, raises, f"`{NAME}` {problem}", advice)
            return False
    return True


def check_derivatives(vm: Machine, node: ast.AST, given: Value, states: Value) -> None:
    """Most adjoints serve one direction of differentiation."""
    traces = [trace for trace in vm.context.traces if trace.differentiates]
    if not traces:
        return
    trace, adjoint = traces[-1], adjoint_of(given)
    arrays = (leaf for leaf in leaves_of(vm, states, node) if isinstance(leaf, Array))
    if not any(root.trace is trace for array in arrays for root in array.tangents):
        return
    if trace.short_name in _FORWARD and adjoint in (_DEFAULT_ADJOINT, "BacksolveAdjoint"):
        problem = f"`{trace.name}` differentiates this solve in forward mode, which `{adjoint}` cannot do"
        advice = "pass `adjoint=diffrax.ForwardMode()`, or differentiate in reverse mode"
        vm.emit(
            ContractBroken(
                vm.site(node), ("TypeError",), problem, advice, raising=(vm.site(node), trace.site)
            )
        )
    elif trace.reverses and adjoint == "ForwardMode" and trace.short_name.endswith(("grad", "jacrev")):
        problem = f"`{trace.name}` differentiates this solve in reverse mode, which `ForwardMode` cannot do"
        raising = (vm.site(node), trace.site)
        vm.emit(
            ContractBroken(
                vm.site(node), ("ValueError",), problem, "use the default adjoint", raising=raising
            )
        )


def check_closure(vm: Machine, node: ast.AST, result: Value) -> None:
    arrays = (leaf for leaf in leaves_of(vm, result, node) if isinstance(leaf, Array))
    for root in (root for array in arrays for root in array.tangents if root.trace.reverses):
        problem = (
            "the vector field closes over a value that is differentiated, which `BacksolveAdjoint` cannot see"
        )
        advice = "pass that value through `args`, or make the vector field an `eqx.Module` that holds it"
        site, raises = vm.site(node), ("CustomVJPException", "UnexpectedTracerError", "TypeError")
        vm.emit(ContractBroken(site, raises, problem, advice, cause=node, raising=(site, root.trace.site)))
