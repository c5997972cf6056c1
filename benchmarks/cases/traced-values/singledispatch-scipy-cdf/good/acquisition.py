from collections import namedtuple
from functools import singledispatch

from jax.scipy.stats import norm

UpperBound = namedtuple("UpperBound", "beta")
ExpectedImprovement = namedtuple("ExpectedImprovement", ["best"])


@singledispatch
def score(rule, mean, std):
    raise NotImplementedError(type(rule))


@score.register(UpperBound)
def _(rule, mean, std):
    return mean + rule.beta * std


@score.register(ExpectedImprovement)
def _(rule, mean, std):
    z = (mean - rule.best) / std
    return std * (z * norm.cdf(z) + norm.pdf(z))
