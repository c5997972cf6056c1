import jax
import jax.numpy as jnp


def is_concrete(*values):
    return not any(isinstance(v, jax.core.Tracer) for v in values)


def maybe_float(value):
    try:
        return float(value)
    except TypeError:
        return None


class Gamma:
    def __init__(self, shape, rate):
        if is_concrete(shape, rate) and (shape <= 0 or rate <= 0):
            raise ValueError("parameters must be positive")
        self.shape, self.rate = shape, rate

    def log_prob(self, x):
        known = maybe_float(self.shape)
        if known is not None and known == 1.0:
            return jnp.log(self.rate) - self.rate * x
        return jax.scipy.stats.gamma.logpdf(x, self.shape, scale=1 / self.rate)


@jax.jit
def log_likelihood(theta, waits):
    return Gamma(*jnp.exp(theta)).log_prob(waits).sum()


print(log_likelihood(jnp.zeros(2), jnp.ones(4)), Gamma(1.0, 2.0).log_prob(0.5))
