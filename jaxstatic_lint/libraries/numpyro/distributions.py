"""Distributions as values: their batch and event shapes, and the arrays that they give."""

from __future__ import annotations

import ast
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

from jaxstatic_lint.engine import (
    HANDLERS,
    SIZE,
    UNKNOWN,
    Args,
    Const,
    Native,
    Seq,
    Value,
    kind_of,
)
from jaxstatic_lint.libraries.jax.api_calls import require_concrete
from jaxstatic_lint.tracing.avals import shapes, sizes
from jaxstatic_lint.tracing.avals.aval import ANY_AVAL, Aval
from jaxstatic_lint.tracing.avals.mismatches import DtypeRefusal, Refusal, report
from jaxstatic_lint.tracing.avals.sizes import Shape, number
from jaxstatic_lint.tracing.context import Machine
from jaxstatic_lint.tracing.events.library_events import RandomnessMissing
from jaxstatic_lint.tracing.library_classes import Parameters, reject
from jaxstatic_lint.tracing.registry import ALIASES
from jaxstatic_lint.tracing.values.arrays import Array, derive
from jaxstatic_lint.tracing.values.handles import is_absent
from jaxstatic_lint.tracing.values.operands import aval_of

HOME = "numpyro.distributions"
SHAPE_SPEC = {"raises": ["TypeError", "TracerBoolConversionError", "TracerIntegerConversionError"]}
NO_KEY_ERRORS = ("AssertionError", "TypeError", "ValueError")
#: The parameters of those over single numbers, which are all broadcast together.
CONTINUOUS = {
    **dict.fromkeys(("Normal", "Cauchy", "Gumbel", "Laplace", "Logistic", "LogNormal"), "loc=0.0 scale=1.0"),
    **dict.fromkeys(("HalfCauchy", "HalfNormal"), "scale=1.0"),
    **dict.fromkeys(("Gamma", "InverseGamma", "Gompertz"), "concentration rate=1.0"),
    **dict.fromkeys(("Beta", "Kumaraswamy"), "concentration1 concentration0"),
    **dict.fromkeys(("TruncatedNormal", "TruncatedCauchy"), "loc=0.0 scale=1.0 * low=None high=None"),
    **dict.fromkeys(("Levy", "SoftLaplace"), "loc scale"),
    "AsymmetricLaplace": "loc=0.0 scale=1.0 asymmetry=1.0",
    "BetaProportion": "mean concentration",
    "Chi2": "df",
    "Exponential": "rate=1.0",
    "LogUniform": "low high",
    "Pareto": "scale alpha",
    "StudentT": "df loc=0.0 scale=1.0",
    "Uniform": "low=0.0 high=1.0",
    "VonMises": "loc concentration",
    "Weibull": "scale concentration",
}
DISCRETE = {
    **dict.fromkeys(("Bernoulli", "Geometric"), "probs=None logits=None"),
    "BernoulliLogits": "logits",
    "BernoulliProbs": "probs",
    "BetaBinomial": "concentration1 concentration0 total_count=1",
    "Binomial": "total_count=1 probs=None logits=None",
    "BinomialLogits": "logits total_count=1",
    "BinomialProbs": "probs total_count=1",
    "DiscreteUniform": "low=0 high=1",
    "GammaPoisson": "concentration rate=1.0",
    "NegativeBinomial": "total_count probs=None logits=None",
    "NegativeBinomial2": "mean concentration",
    "Poisson": "rate",
    "ZeroInflatedPoisson": "gate rate=1.0",
}
#: The last axis of their first parameter that is given runs over categories.
CATEGORICAL = {
    "Categorical": "probs=None logits=None",
    "CategoricalLogits": "logits",
    "CategoricalProbs": "probs",
    "Dirichlet": "concentration",
}
_NORMAL = Parameters("loc=0.0 covariance_matrix=None precision_matrix=None scale_tril=None")
_UNDESCRIBED = (
    "CAR DirichletMultinomial FoldedDistribution GaussianCopula ImproperUniform LKJ LKJCholesky "
    "LowRankMultivariateNormal MatrixNormal Mixture MixtureGeneral MixtureSameFamily Multinomial "
    "MultivariateStudentT OrderedLogistic TransformedDistribution TruncatedDistribution Wishart "
    "ZeroSumNormal ZeroInflatedDistribution ZeroInflatedNegativeBinomial2"
)


@dataclass(frozen=True, eq=False)
class Distribution(Value):
    """`batch` is only a shape. `event` is None if unknown, and `kind` is "float", "int" or ""."""

    name: str
    operands: tuple[Array, ...]
    batch: Aval = ANY_AVAL
    event: Shape | None = None
    kind: str = ""

    @property
    def is_discrete(self) -> bool:
        return self.kind != "float"

    def drawn(self, before: Shape | None = ()) -> Aval:
        """A sample, with these sizes in front."""
        if self.event is None:
            return Aval(dtype=self.kind)
        is_open = self.batch.is_open or before is None
        leading = () if is_open else before or ()
        return Aval((*leading, *self.batch.sizes, *self.event), is_open, self.kind)

    def merged(self, other: Value) -> Value | None:
        if not isinstance(other, Distribution):
            return None
        one, two = (ANY_AVAL.with_shape(side.event) for side in (self, other))
        return Distribution(
            self.name if self.name == other.name else "Distribution",
            tuple(operand for operand in self.operands if operand in other.operands),
            self.batch.joined(other.batch),
            one.joined(two).shape,
            self.kind if self.kind == other.kind else "",
        )

    def attribute(self, vm: Machine, name: str, node: ast.AST) -> Value:
        if name in ("batch_shape", "event_shape"):
            shape = self.batch.shape if name == "batch_shape" else self.event
            return vm.many("tuple", SIZE) if shape is None else vm.new_tuple(*shape)
        return Native(partial(_METHODS[name], self)) if name in _METHODS else UNKNOWN

    def densities(self, value: Aval) -> Aval:
        """The shape of `log_prob(value)`."""
        if self.name.startswith("Categorical") and value.kind == "float":
            raise DtypeRefusal("TypeError", f"scores integers, not {value}", (), "use `.astype(int)`")
        if self.event is None or len(value.sizes) < len(self.event):
            return ANY_AVAL
        try:
            both = shapes.broadcast(value, self.drawn())
        except Refusal as refusal:
            problem = (
                f"has the shape {ANY_AVAL.with_shape_of(self.drawn())}, which does not fit the value {value}"
            )
            raise Refusal(shapes.EITHER_ERROR, problem, refusal.sizes, refusal.advice) from None
        return Aval(both.sizes[: len(both.sizes) - len(self.event)], both.is_open)


def checked(vm: Machine, node: ast.AST, name: str, rule: Callable[[], Aval]) -> Aval:
    try:
        return rule()
    except Refusal as refusal:
        report(vm, node, name, refusal)
        return ANY_AVAL


def arrays_in(values: Sequence[Value]) -> tuple[Array, ...]:
    found: list[Array] = []
    for value in values:
        found += (
            value.operands if isinstance(value, Distribution) else [value] if isinstance(value, Array) else []
        )
    return tuple(found)


def sample_shape(vm: Machine, value: Value | None, node: ast.AST, consumer: str) -> Shape | None:
    if value is None:
        return ()
    require_concrete(vm, value, node, consumer, "sample_shape", SHAPE_SPEC)
    if (type(value) is Const and kind_of(value) == "int") or (type(value) is Seq and value.kind == "list"):
        problem = "`sample_shape` is not a tuple"
        reject(vm, node, "TypeError AssertionError", problem, "write it as a tuple, such as `(n,)`")
        return None
    return sizes.as_shape(value, node) if type(value) is Seq else None


def _sample(distribution: Distribution, vm: Machine, args: Args) -> Value:
    key, name = args.get(0, "key"), f"{HOME}.{distribution.name}"
    is_described = distribution.name in CONTINUOUS or distribution.name in DISCRETE
    if key is None or (is_described and (type(key) is Const or type(key) is Seq)):
        problem, advice = (
            "a distribution is sampled without a key",
            "call `.sample(jax.random.key(0), shape)`",
        )
        vm.emit(RandomnessMissing(vm.site(args.node), NO_KEY_ERRORS, problem, advice, cause=args.node))
        return UNKNOWN
    if distribution.name == "Delta":
        return UNKNOWN
    before = sample_shape(vm, args.get(1, "sample_shape"), args.node_of(1), name)
    operands = (*distribution.operands, *arrays_in([key]))
    return derive(vm, operands, args.node, name, False, aval=distribution.drawn(before), is_direct=False)


def _log_prob(distribution: Distribution, vm: Machine, args: Args) -> Value:
    value, name = args.at(0, "value"), f"{HOME}.{distribution.name}"
    shape = checked(vm, args.node, name, partial(distribution.densities, aval_of(vm, value)))
    operands = (*distribution.operands, *arrays_in([value]))
    return derive(vm, operands, args.node, name, aval=shape.with_dtype("float"), is_direct=False)


def expanded(distribution: Distribution, shape: Shape | None) -> Aval:
    if shape is None:
        return ANY_AVAL
    target, batch = ANY_AVAL.with_shape(shape), distribution.batch
    both = shapes.broadcast(batch, target, raises="ValueError")
    return ANY_AVAL if batch.is_open and len(batch.sizes) <= len(shape) else both


def _expand(distribution: Distribution, vm: Machine, args: Args) -> Value:
    shape, name = args.at(0, "batch_shape"), f"{HOME}.{distribution.name}.expand"
    require_concrete(vm, shape, args.node_of(0), name, "batch_shape", SHAPE_SPEC)
    wanted = sizes.as_shape(shape, args.node_of(0)) if type(shape) is Seq else None
    return replace(distribution, batch=checked(vm, args.node, name, partial(expanded, distribution, wanted)))


def _expand_by(distribution: Distribution, vm: Machine, args: Args) -> Value:
    shape, batch = args.at(0, "sample_shape"), distribution.batch
    before = sizes.as_shape(shape, args.node_of(0)) if type(shape) is Seq else None
    if before is None or batch.is_open:
        return replace(distribution, batch=Aval(batch.sizes))
    return replace(distribution, batch=batch.with_shape((*before, *batch.sizes)))


def _to_event(distribution: Distribution, vm: Machine, args: Args) -> Value:
    given, batch = args.get(0, "reinterpreted_batch_ndims"), distribution.batch
    count = batch.rank if is_absent(given) else number(given)

    def rule() -> Aval:
        if count is not None and batch.rank is not None and count > batch.rank:
            problem = f"cannot make an event of {shapes.axes(count)}: the batch shape is {batch}"
            raise Refusal("ValueError", problem, (), "call `.expand([...])` first")
        return batch

    is_known = checked(vm, args.node, f"{HOME}.{distribution.name}.to_event", rule) is batch
    if not is_known or count is None or not 0 <= count <= len(batch.sizes) or distribution.event is None:
        return replace(distribution, batch=ANY_AVAL, event=None)
    kept = len(batch.sizes) - count
    event = (*batch.sizes[kept:], *distribution.event)
    return replace(distribution, batch=Aval(batch.sizes[:kept], batch.is_open), event=event)


def _mask(distribution: Distribution, vm: Machine, args: Args) -> Value:
    mask = args.at(0, "mask")
    if type(mask) is Const and mask.value is True:
        return distribution
    # With `False` nothing is scored, so no value is refused.
    batch = distribution.batch if type(mask) is Const else ANY_AVAL
    return replace(distribution, name="MaskedDistribution", batch=batch, event=None)


_METHODS = {
    "sample": _sample,
    "rsample": _sample,
    "log_prob": _log_prob,
    "expand": _expand,
    "expand_by": _expand_by,
    "to_event": _to_event,
    "mask": _mask,
}


def _given(
    vm: Machine, name: str, parameters: Parameters, args: Args, choices: Sequence[str]
) -> list[Value] | None:
    """The parameters that are not None. Exactly one of `choices` must be."""
    options = parameters.bind(args)
    if choices and set(choices) <= options.keys() and all(is_absent(options[one]) for one in choices):
        listed = " or ".join(f"`{one}`" for one in choices)
        reject(vm, args.node, "ValueError", f"`dist.{name}` is not given {listed}", "pass one of them")
        return None
    if len(options) < len(parameters.defaults):
        return None
    return [value for value in options.values() if not is_absent(value)]


def _shape_of(vm: Machine, value: Value) -> Aval:
    """NumPyro does not turn lists into arrays."""
    return ANY_AVAL if type(value) is Seq else ANY_AVAL.with_shape_of(aval_of(vm, value))


def _scalar(name: str, parameters: Parameters, vm: Machine, args: Args) -> Value:
    given = _given(vm, name, parameters, args, ("probs", "logits"))
    kind = "float" if name in CONTINUOUS else "" if name == "Geometric" else "int"
    if given is None:
        return Distribution(name, ())
    avals = [_shape_of(vm, value) for value in given]
    batch = checked(vm, args.node, f"{HOME}.{name}", lambda: shapes.broadcast(*avals))
    return Distribution(name, arrays_in(given), batch, (), kind)


def _categorical(name: str, parameters: Parameters, vm: Machine, args: Args) -> Value:
    given = _given(vm, name, parameters, args, ("probs", "logits")) or [UNKNOWN]
    aval = _shape_of(vm, given[0]) if len(given) == 1 else ANY_AVAL

    def rule() -> Aval:
        if aval.rank == 0:
            raise Refusal("ValueError", "needs an axis of categories, but gets a scalar")
        return Aval(aval.sizes[:-1], aval.is_open)

    batch = checked(vm, args.node, f"{HOME}.{name}", rule)
    if name == "Dirichlet":
        return Distribution(name, arrays_in(given), batch, aval.sizes[-1:] or (SIZE,), "float")
    return Distribution(name, arrays_in(given), batch, (), "int")


def _multivariate_normal(vm: Machine, args: Args) -> Value:
    name = "MultivariateNormal"
    given = _given(vm, name, _NORMAL, args, _NORMAL.positional[1:]) or []
    mean, matrix = (_shape_of(vm, value) for value in given) if len(given) == 2 else (ANY_AVAL, ANY_AVAL)

    def rule() -> Aval:
        rows = matrix.sizes[-2:]
        if len(rows) == 2 and sizes.cannot_broadcast(*rows):
            raise Refusal(shapes.EITHER_ERROR, f"needs a square matrix, but gets {matrix}", rows)
        if matrix.rank == 1 and (number(matrix.sizes[0]) or 0) > 1 and is_absent(args.get(3, "scale_tril")):
            raise Refusal(shapes.EITHER_ERROR, f"needs a matrix, but gets {matrix}", (), "use `jnp.diag`")
        if len(rows) < 2:
            return ANY_AVAL
        try:
            return shapes.broadcast(mean, Aval(matrix.sizes[:-1], matrix.is_open))
        except Refusal as refusal:
            problem = f"has the mean {mean}, which does not fit the matrix {matrix}"
            raise Refusal(shapes.EITHER_ERROR, problem, refusal.sizes) from None

    both = checked(vm, args.node, f"{HOME}.{name}", rule)
    event = matrix.sizes[-1:] if both.sizes else (SIZE,)
    return Distribution(name, arrays_in(given), Aval(both.sizes[:-1], both.is_open), event, "float")


def _random_walk(vm: Machine, args: Args) -> Value:
    scale, steps = args.get(0, "scale") or Const(1.0), args.get(1, "num_steps") or sizes.ONE
    return Distribution(
        "GaussianRandomWalk", arrays_in([scale]), _shape_of(vm, scale), (sizes.as_size(steps),), "float"
    )


def _delta(vm: Machine, args: Args) -> Value:
    return Distribution("Delta", arrays_in(args.values()))


def _independent(vm: Machine, args: Args) -> Value:
    base = args.at(0, "base_dist")
    return _to_event(base, vm, args.drop(1, "base_dist")) if isinstance(base, Distribution) else UNKNOWN


def _undescribed(name: str, vm: Machine, args: Args) -> Value:
    return Distribution(name, arrays_in(args.values()))


_BUILDERS: dict[str, Callable[[Machine, Args], Value]] = {
    **{name: partial(_scalar, name, Parameters(text)) for name, text in (CONTINUOUS | DISCRETE).items()},
    **{name: partial(_categorical, name, Parameters(text)) for name, text in CATEGORICAL.items()},
    **{name: partial(_undescribed, name) for name in _UNDESCRIBED.split()},
    "MultivariateNormal": _multivariate_normal,
    "GaussianRandomWalk": _random_walk,
    "Delta": _delta,
    "Independent": _independent,
}
HANDLERS.update({f"{HOME}.{name}": build for name, build in _BUILDERS.items()})
ALIASES.update({f"{HOME}.{module}": HOME for module in ("continuous", "discrete")})
