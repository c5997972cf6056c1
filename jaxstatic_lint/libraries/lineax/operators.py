"""Lineax's operators, and `linear_solve`."""

from __future__ import annotations

from jaxstatic_lint.engine import NONE, UNKNOWN, Args, Const, Instance, Seq, Value, models, under, words
from jaxstatic_lint.libraries.equinox.modules import module_class
from jaxstatic_lint.libraries.equinox.solving import Callback, carrier, require_instances
from jaxstatic_lint.tracing.avals import shapes, sizes
from jaxstatic_lint.tracing.avals.aval import ANY_AVAL, Aval
from jaxstatic_lint.tracing.avals.mismatches import Refusal, report, wrong_shape
from jaxstatic_lint.tracing.context import Machine
from jaxstatic_lint.tracing.library_classes import reject
from jaxstatic_lint.tracing.trees.pytree_classes import by_name, class_name, computed, held
from jaxstatic_lint.tracing.values.arrays import TREE, Array
from jaxstatic_lint.tracing.values.handles import is_absent
from jaxstatic_lint.tracing.values.operands import aval_of

SOLVE = "lineax.linear_solve"
_FOR_DEFINITE = words("CG Cholesky")
_FOR_SQUARE = words("LU GMRES BiCGStab Triangular Tridiagonal") | _FOR_DEFINITE

for _name in under("lineax", "QR SVD LSMR Diagonal " + " ".join(_FOR_SQUARE)):
    carrier(_name)
carrier("lineax.AutoLinearSolver", "well_posed")


def _times_vector(vm: Machine, operator: Instance, args: Args) -> Value:
    matrix, vector, name = held(operator, "matrix"), args.at(0, "vector"), f"{_MATRIX.name}.mv"
    try:
        aval = shapes.matmul(aval_of(vm, matrix), aval_of(vm, vector))
    except Refusal as refusal:
        report(vm, args.node, name, refusal)
        return UNKNOWN
    return computed(
        vm, (matrix, vector), args.node, name, aval if is_absent(held(operator, "tags")) else ANY_AVAL
    )


_MATRIX = module_class(
    "lineax.MatrixLinearOperator",
    "matrix",
    "tags",
    mv=_times_vector,
    as_matrix=lambda vm, operator, args: held(operator, "matrix"),
)
_SOLUTION = module_class("lineax.Solution", "value result stats state")


@models(_MATRIX.name)
def matrix_operator(vm: Machine, args: Args) -> Value:
    matrix = args.at(0, "matrix")
    aval = aval_of(vm, matrix)
    if shapes.ranks_differ(aval, Aval((sizes.fresh(),) * 2, False)):
        advice = "solve a batch of systems with `jax.vmap`"
        wrong_shape(
            vm, args.node, "ValueError", _MATRIX.name, f"takes one matrix, but gets {aval}", (), advice
        )
        return UNKNOWN
    if isinstance(matrix, Array) and aval.kind not in ("float", "complex"):
        matrix = matrix.with_aval(aval.with_dtype(""))
    return _MATRIX.make(vm, matrix=matrix, tags=NONE if args.get(1, "tags") is None else UNKNOWN)


@models("lineax.FunctionLinearOperator")
def function_operator(vm: Machine, args: Args) -> Value:
    callback = Callback(vm, "lineax.FunctionLinearOperator", args.at(0, "fn"), args.node)
    structure = args.at(1, "input_structure")
    vector = callback.floats(0, structure if structure.is_array or type(structure) is Seq else UNKNOWN)
    callback.boundary.leave(callback.run([vector], "its function", "vector"))
    return UNKNOWN


@models("lineax.JacobianLinearOperator")
def jacobian_operator(vm: Machine, args: Args) -> Value:
    callback = Callback(vm, "lineax.JacobianLinearOperator", args.at(0, "fn"), args.node)
    # Whether the arrays in `args` are traced depends on how the operator is used.
    callback.boundary.leave(
        callback.run(
            [callback.floats(0, args.at(1, "x")), args.get(2, "args") or NONE], "its function", "x, args"
        )
    )
    return UNKNOWN


def _needs_square(solver: Value) -> bool:
    posed = held(solver, "well_posed")
    is_listed = class_name(solver).removeprefix("lineax.") in _FOR_SQUARE
    return is_absent(solver) or is_listed or (type(posed) is Const and posed.value is True)


def _solution_shape(matrix: Aval, vector: Aval, solver: Value, is_tagged: bool) -> Aval:
    if matrix.rank != 2:
        return ANY_AVAL
    rows, columns = matrix.sizes
    if shapes.surely_differ(vector, Aval((rows,), False)):
        advice = "pass one vector with an entry for each row; for several, use `jax.vmap`"
        pair = sizes.first_difference((rows,), vector.sizes) or ()
        raise Refusal("ValueError", f"cannot solve the matrix {matrix} for {vector}", pair, advice)
    if _needs_square(solver) and not is_tagged and sizes.surely_differ(rows, columns):
        advice = "for least squares, pass `solver=lineax.AutoLinearSolver(well_posed=False)`"
        raise Refusal(
            "ValueError", f"needs a square matrix for this solver, not {matrix}", (rows, columns), advice
        )
    return Aval((columns,), False)


@models(SOLVE)
def linear_solve(vm: Machine, args: Args) -> Value:
    node, given = args.node, by_name(args, "operator vector solver", solver=NONE)
    operator, vector, solver = given.get("operator", UNKNOWN), given.get("vector", UNKNOWN), given["solver"]
    if operator.is_one_array:
        advice = "wrap it in `lineax.MatrixLinearOperator`"
        return reject(vm, node, "ValueError", f"`{SOLVE}` is given a bare matrix", advice)
    if not require_instances(vm, args, SOLVE, given):
        return UNKNOWN
    if class_name(operator) != _MATRIX.name:
        return _SOLUTION.make(vm, value=computed(vm, (vector,), node, SOLVE, form=TREE))
    matrix, is_tagged = held(operator, "matrix"), not is_absent(held(operator, "tags"))
    if not is_tagged and (name := class_name(solver).removeprefix("lineax.")) in _FOR_DEFINITE:
        advice = "if it is, build the operator with `tags=lineax.positive_semidefinite_tag`"
        return reject(
            vm, node, "ValueError", f"`{name}` needs an operator that is marked as definite", advice
        )
    try:
        aval = _solution_shape(aval_of(vm, matrix), aval_of(vm, vector), solver, is_tagged)
    except Refusal as refusal:
        report(vm, node, SOLVE, refusal)
        return UNKNOWN
    return _SOLUTION.make(vm, value=computed(vm, (matrix, vector), node, SOLVE, aval))
