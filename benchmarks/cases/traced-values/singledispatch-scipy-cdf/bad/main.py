import jax
import jax.numpy as jnp

from acquisition import ExpectedImprovement, UpperBound, score


@jax.jit
def next_point(mean, std):
    total = score(UpperBound(2.0), mean, std) + score(ExpectedImprovement(0.3), mean, std)
    return total.argmax()


print(next_point(jnp.linspace(0, 1, 5), jnp.linspace(1, 0.1, 5)))
