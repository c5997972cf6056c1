"""`diffeqsolve`: it traces the time, the state and the arrays in `args`, even where it is called eagerly."""

from __future__ import annotations

import ast
from collections.abc import Sequence

from jaxstatic_lint.engine import (
    NONE,
    SIZE,
    UNKNOWN,
    Args,
    CallableValue,
    Const,
    Function,
    Instance,
    Seq,
    Value,
    models,
    words,
)
from jaxstatic_lint.libraries.diffrax.options import (
    NAME,
    adjoint_of,
    check_closure,
    check_derivatives,
    is_usable,
)
from jaxstatic_lint.libraries.diffrax.parts import SOLVERS, kind
from jaxstatic_lint.libraries.equinox.modules import module_class
from jaxstatic_lint.libraries.equinox.solving import (
    Callback,
    compared,
    outcome,
    require_hashable,
    require_numbers,
    require_options,
)
from jaxstatic_lint.libraries.jax.differentiation import without_tangents
from jaxstatic_lint.tracing.avals import dtypes, shapes, sizes
from jaxstatic_lint.tracing.avals.aval import ANY_AVAL, SCALAR, Aval
from jaxstatic_lint.tracing.avals.mismatches import Refusal, wrong_dtype, wrong_shape
from jaxstatic_lint.tracing.boundary import as_array
from jaxstatic_lint.tracing.context import Machine
from jaxstatic_lint.tracing.contracts.updates import require_alike
from jaxstatic_lint.tracing.library_classes import reject
from jaxstatic_lint.tracing.trees.pytree_classes import by_name, computed, held
from jaxstatic_lint.tracing.trees.pytrees import leaves_of
from jaxstatic_lint.tracing.trees.structure import flatten, paired_leaves, path_text
from jaxstatic_lint.tracing.trees.tree_walks import is_node, walk
from jaxstatic_lint.tracing.values.arrays import ARRAY, TREE, Array
from jaxstatic_lint.tracing.values.handles import is_absent
from jaxstatic_lint.tracing.values.operands import aval_of

_OPTIONS = dict.fromkeys(words("args saveat stepsize_controller adjoint event"), NONE)
_EVENT_KEYWORDS = dict.fromkeys(words("terms solver t0 t1 dt0 saveat stepsize_controller max_steps"), UNKNOWN)
_COUNTS = ("num_steps", "num_accepted_steps", "num_rejected_steps")


class _Solve:
    def __init__(self, vm: Machine, node: ast.AST, given: dict[str, Value]) -> None:
        self.vm, self.node, self.given = vm, node, given
        self.times = [given.get(name, UNKNOWN) for name in ("t0", "t1", "dt0")]

    def trace(self, function: Value, state: Value, role: str, form: str, **keywords: Value) -> Value:
        """What the function returns, as seen from outside."""
        callback = Callback(self.vm, NAME, function, self.node)
        start = computed(self.vm, self.times[:1], self.node, "", SCALAR.with_dtype("float"))
        extra = callback.boundary.arrays_traced(2, self.given["args"])
        values = [callback.floats(0, start), callback.floats(1, state), extra]
        if type(function) is not Function or adjoint_of(self.given["adjoint"]) != "BacksolveAdjoint":
            return callback.boundary.leave(callback.run(values, role, form, **keywords))
        # Whatever derivative comes out now is one that the function closes over.
        values = [without_tangents(self.vm, value, self.node) for value in values]
        result = callback.boundary.leave(callback.run(values, role, form, **keywords))
        check_closure(self.vm, self.node, result)
        return result

    def slopes(self, term: Value, state: Value) -> list[Value]:
        """Trace each vector field. Gives those that have the structure of the state."""
        parts = held(term, "terms") if kind(term) == "MultiTerm" else term
        if type(parts) is Seq:
            # Each term of a bare tuple sees a part of the state.
            inner = UNKNOWN if parts is term else state
            return [slope for part in parts.members() for slope in self.slopes(part, inner)]
        if kind(term) not in ("ODETerm", "ControlTerm"):
            self.vm.escape(Args(self.node, [term]), NAME)
            return []
        slope = self.trace(held(term, "vector_field"), state, "the vector field", "t, y, args")
        is_checked = kind(term) == "ODETerm" and kind(self.given.get("solver")) in SOLVERS
        return [slope] if is_checked and state is not UNKNOWN and self._fits(slope, state) else []

    def _fits(self, slope: Value, state: Value) -> bool:
        vm, node = self.vm, self.node
        if not require_alike(vm, node, NAME, ("the vector field's result", slope), ("`y0`", state)):
            return False
        for path, one, other in paired_leaves(flatten(vm, slope, node), flatten(vm, state, node)):
            found, wanted = aval_of(vm, one), aval_of(vm, other)
            if found.kind == "complex" and wanted.kind in ("int", "float"):
                problem = f"has {wanted} in `y0{path_text(path)}`, for which the vector field returns {found}"
                wrong_dtype(vm, node, "ValueError TypeError", NAME, problem, "start from a complex `y0`")
                return False
            try:
                shapes.broadcast_to(found, wanted)
            except Refusal as refusal:
                problem = f"has {wanted} in `y0{path_text(path)}`, for which the vector field returns {found}"
                wrong_shape(vm, node, "ValueError", NAME, problem, refusal.sizes, "return the shape of `y`")
                return False
        return True

    def watch(self, event: Value, state: Value) -> None:
        conditions = held(event, "cond_fn")
        for condition in conditions.members() if type(conditions) is Seq else (conditions,):
            if isinstance(condition, CallableValue | Instance):
                form = "t, y, args, **kwargs"
                aval = aval_of(
                    self.vm, self.trace(condition, state, "an event's condition", form, **_EVENT_KEYWORDS)
                )
                if aval.has_axes:
                    problem = f"needs a scalar from an event's condition, but gets {aval}"
                    wrong_shape(
                        self.vm, self.node, "ValueError", NAME, problem, (), "reduce it, as with `jnp.any`"
                    )

    def saved_count(self, saveat: Value) -> sizes.Size:
        if is_absent(saveat):
            return sizes.ONE
        first, last, steps = (held(saveat, name) for name in ("t0", "t1", "steps"))
        if type(first) is not Const or type(last) is not Const or type(steps) is not Const or steps.value:
            return SIZE
        times = aval_of(self.vm, held(saveat, "ts"))
        listed = sizes.ZERO if is_absent(held(saveat, "ts")) else times.sizes[0] if times.rank == 1 else SIZE
        return sizes.plus(listed, bool(first.value) + bool(last.value))

    def saved(self, saveat: Value, state: Value, slopes: list[Value]) -> tuple[Value, Value]:
        """The times and the states."""
        vm, node = self.vm, self.node
        count, subs = self.saved_count(saveat), NONE if is_absent(saveat) else held(saveat, "subs")
        times = [*self.times[:2], held(saveat, "ts")]
        for sub in subs.members() if type(subs) is Seq else (subs,):
            if kind(sub) == "SubSaveAt" and not is_absent(held(sub, "fn")):
                self.trace(held(sub, "fn"), state, "the function of a `SubSaveAt`", "t, y, args")
        if not is_absent(subs):
            return UNKNOWN, computed(vm, leaves_of(vm, state, node), node, NAME, form=TREE)
        if sizes.number(count) == 0:
            return NONE, NONE
        if not is_absent(saveat) and not is_absent(function := held(saveat, "fn")):
            state, slopes = self.trace(function, state, "the function of `SaveAt`", "t, y, args"), []

        def stacked(parts: Sequence[Value]) -> Value | None:
            if is_node(parts[0]) or is_absent(parts[0]):
                return NONE if is_absent(parts[0]) else None
            like = as_array(vm, parts[0]) or Array(0, form=TREE)
            shape = like.aval.shape if like.form == ARRAY else None
            aval = ANY_AVAL.with_shape(None if shape is None else (count, *shape))
            if like.aval.dtype == dtypes.default("float", dtypes.x64(vm)) and like.aval.is_weak is False:
                aval = aval.with_dtype(like.aval.dtype, False)
            return computed(vm, parts, node, NAME, aval, like.form)

        return computed(vm, times, node, NAME, Aval((count,), False, "float")), walk(
            vm, [state, *slopes], stacked
        )


def _evaluate(vm: Machine, solution: Instance, args: Args) -> Value:
    if is_absent(held(solution, "interpolation")):
        problem = "a solution is evaluated between its saved times, but was not saved densely"
        return reject(vm, args.node, "ValueError", problem, "solve with `saveat=diffrax.SaveAt(dense=True)`")
    return computed(vm, args.values(), args.node, "diffrax.Solution.evaluate", form=TREE)


_SOLUTION = module_class(
    "diffrax.Solution",
    "t0 t1 ts ys interpolation stats result solver_state controller_state made_jump event_mask",
    evaluate=_evaluate,
    derivative=_evaluate,
)


@models(NAME)
def diffeqsolve(vm: Machine, args: Args) -> Value:
    node, given = args.node, by_name(args, "terms solver t0 t1 dt0 y0 args", **_OPTIONS)
    if vm.context.is_disabled:
        return vm.escape(args, NAME)
    require_options(vm, args, NAME, "max_steps", "throw")
    terms, state, saveat = given.get("terms", UNKNOWN), given.get("y0", UNKNOWN), given["saveat"]
    if not is_usable(vm, args, given) or not require_numbers(vm, node, NAME, "y0", state):
        return UNKNOWN
    require_hashable(vm, node, NAME, vm.new_tuple(given["args"], terms))
    solve = _Solve(vm, node, given)
    slopes = solve.slopes(terms, state)
    solve.watch(given["event"], state)
    times, states = solve.saved(saveat, state, slopes)
    check_derivatives(vm, node, given["adjoint"], states)
    dense = Const(False) if is_absent(saveat) else held(saveat, "dense")
    return _SOLUTION.make(
        vm,
        ts=times,
        ys=states,
        interpolation=NONE if type(dense) is Const and not dense.value else UNKNOWN,
        **outcome(vm, node, NAME, *_COUNTS),
    )


@models("diffrax.is_okay", "diffrax.is_successful", "diffrax.is_event")
def tested_result(vm: Machine, args: Args) -> Value:
    return compared(vm, args.at(0, "result"), args)
