"""What a solve is put together from: terms, solvers, controllers, adjoints, paths and what to save."""

from __future__ import annotations

from functools import partial

from jaxstatic_lint.engine import HANDLERS, NONE, UNKNOWN, Args, Const, Instance, Value, models, under, words
from jaxstatic_lint.libraries.equinox.modules import module_class
from jaxstatic_lint.libraries.equinox.solving import carrier, require_options
from jaxstatic_lint.tracing.avals import dtypes, sizes
from jaxstatic_lint.tracing.avals.aval import ANY_AVAL
from jaxstatic_lint.tracing.avals.mismatches import wrong_shape
from jaxstatic_lint.tracing.context import Machine
from jaxstatic_lint.tracing.trees.pytree_classes import PytreeClass, by_name, class_name, computed, held
from jaxstatic_lint.tracing.trees.pytrees import map_leaves
from jaxstatic_lint.tracing.values.arrays import TREE, Array
from jaxstatic_lint.tracing.values.handles import is_absent
from jaxstatic_lint.tracing.values.operands import aval_of

IMPLICIT = words("ImplicitEuler Kvaerno3 Kvaerno4 Kvaerno5 KenCarp3 KenCarp4 KenCarp5 Sil3")
WITHOUT_ERROR_ESTIMATE = words(
    "Euler EulerHeun ItoMilstein StratonovichMilstein LeapfrogMidpoint SemiImplicitEuler"
)
#: They take a `MultiTerm` of two.
OF_TWO_TERMS = words(
    "EulerHeun ItoMilstein StratonovichMilstein KenCarp3 KenCarp4 KenCarp5 Sil3 SEA SRA1 ShARK GeneralShARK "
    "SlowRK SPaRK"
)
_EXPLICIT = words("Bosh3 Dopri5 Dopri8 Heun Midpoint Ralston ReversibleHeun Tsit5")
SOLVERS = _EXPLICIT | IMPLICIT | WITHOUT_ERROR_ESTIMATE | OF_TWO_TERMS


def kind(value: Value | None) -> str:
    """The name of the Diffrax class of which this is an instance, or ""."""
    package, _, name = class_name(value).partition(".")
    return name if package == "diffrax" else ""


for _name in SOLVERS:
    carrier(f"diffrax.{_name}", "root_finder" if _name in IMPLICIT else "")
for _name in under(
    "diffrax",
    "ConstantStepSize PIDController StepTo RecursiveCheckpointAdjoint DirectAdjoint BacksolveAdjoint "
    "ImplicitAdjoint ForwardMode NoProgressMeter TextProgressMeter TqdmProgressMeter",
):
    carrier(_name)
carrier("diffrax.ODETerm", "vector_field", "vector_field")
carrier("diffrax.ControlTerm", "vector_field control", "vector_field control")
carrier("diffrax.Event", "cond_fn root_finder", "cond_fn root_finder")

_MULTI_TERM = module_class("diffrax.MultiTerm", "terms")


@models(_MULTI_TERM.name)
def multi_term(vm: Machine, args: Args) -> Value:
    return _MULTI_TERM.make(vm, terms=UNKNOWN if args.is_open else vm.new_tuple(*args.positional))


def _save_at(saveat: PytreeClass, vm: Machine, args: Args) -> Value:
    name = saveat.name
    require_options(vm, args, name, "t0", "t1", "steps")
    flags = dict.fromkeys(("t0", "t1", "steps", "dense"), Const(False))
    given = by_name(args, "", **flags, ts=NONE, fn=NONE, subs=NONE)
    given |= {flag: UNKNOWN for flag in flags if given[flag].is_array}
    if not is_absent(times := given["ts"]):
        aval = aval_of(vm, times).with_dtype("")
        given["ts"] = (
            computed(vm, (times,), args.node, name, aval) if times.is_array or aval.rank else UNKNOWN
        )
    return saveat.make(vm, **given)


for _name in under("diffrax", "SaveAt SubSaveAt"):
    HANDLERS[_name] = partial(_save_at, module_class(_name, "ts fn subs", "t0 t1 steps dense"))


def _evaluate(vm: Machine, path: Instance, args: Args) -> Value:
    """A point on the path, or a difference of two."""
    times = args.values()
    is_one_time = aval_of(vm, args.at(0, "t0")).rank == 0

    def point(leaf: Value, depth: int) -> Value:
        if not isinstance(leaf, Array):
            return computed(vm, times, args.node, class_name(path), form=TREE)
        aval = leaf.aval.without_first_axis() if is_one_time else ANY_AVAL
        aval = aval.with_dtype("float" if dtypes.kind(leaf.aval.dtype) in ("int", "float") else "")
        return computed(vm, (leaf, *times), args.node, class_name(path), aval, leaf.form)

    return map_leaves(vm, held(path, "ys"), point, args.node)


_LINEAR = module_class("diffrax.LinearInterpolation", "ts ys", evaluate=_evaluate, derivative=_evaluate)
carrier("diffrax.CubicInterpolation", "ts coeffs", "ts coeffs", evaluate=_evaluate, derivative=_evaluate)
carrier("diffrax.VirtualBrownianTree", "t0 t1 tol shape key", "key", evaluate=_evaluate)
carrier("diffrax.UnsafeBrownianPath", "shape key", "key", evaluate=_evaluate)


@models(_LINEAR.name)
def linear_interpolation(vm: Machine, args: Args) -> Value:
    times, values = args.at(0, "ts"), args.at(1, "ys")
    one, other = aval_of(vm, times), aval_of(vm, values) if values.is_array else ANY_AVAL
    if one.rank and other.rank and sizes.surely_differ(one.sizes[0], other.sizes[0]):
        problem = f"needs a row of `ys` for each of `ts`, but gets {one} and {other}"
        pair = (one.sizes[0], other.sizes[0])
        wrong_shape(vm, args.node, "ValueError", _LINEAR.name, problem, pair, "put time on the first axis")
        return UNKNOWN
    return _LINEAR.make(vm, ts=times, ys=values)
