import math

import jax
import jax.numpy as jnp
from jax import lax


def hermite_pair(n, x):
    """Return the physicists' polynomials H_n(x) and H_{n-1}(x)."""

    def base():
        return jnp.ones_like(x), jnp.zeros_like(x)

    def recur():
        h, previous = hermite_pair(n - 1, x)
        return 2 * x * h - 2 * (n - 1) * previous, h

    return lax.cond(n == 0, base, recur)


def eigenstate(n, x):
    norm = 1 / math.sqrt(2**n * math.factorial(n) * math.sqrt(math.pi))
    return norm * hermite_pair(n, x)[0] * lax.exp(-(x**2) / 2)


density = jax.jit(lambda x: eigenstate(3, x) ** 2)
print(density(jnp.linspace(-3, 3, 7)))
