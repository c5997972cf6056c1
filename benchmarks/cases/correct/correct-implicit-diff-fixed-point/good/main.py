import jax
import jax.numpy as jnp

from implicit import fixed_point


def layer(weights, z):
    return jnp.tanh(weights @ z + 0.3)


@jax.jit
@jax.grad
def gradient(weights):
    return jnp.sum(fixed_point(layer, weights, jnp.zeros(3)) ** 2)


print(gradient(0.2 * jnp.eye(3)))
