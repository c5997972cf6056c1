import contextlib

from jax.scipy.stats import norm

_STACK = []


@contextlib.contextmanager
def substitute(values):
    _STACK.append({"values": values, "scores": []})
    try:
        yield _STACK[-1]
    finally:
        _STACK.pop()


def normal(name, loc, scale, observed=None):
    frame = _STACK[-1]
    value = frame["values"][name] if observed is None else observed
    frame["scores"].append(norm.logpdf(value, loc, scale).sum())
    return value
