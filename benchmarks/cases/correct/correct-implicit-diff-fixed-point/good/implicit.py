from functools import partial

import jax
import jax.numpy as jnp


def iterate(f, z):
    def unfinished(pair):
        return jnp.abs(pair[0] - pair[1]).max() > 1e-5

    return jax.lax.while_loop(unfinished, lambda pair: (pair[1], f(pair[1])), (z, f(z)))[1]


@partial(jax.custom_vjp, nondiff_argnums=(0,))
def fixed_point(f, theta, z0):
    return iterate(partial(f, theta), z0)


def _forward(f, theta, z0):
    z = fixed_point(f, theta, z0)
    return z, (theta, z)


def _backward(f, saved, g):
    _, pull = jax.vjp(f, *saved)
    u = iterate(lambda u: g + pull(u)[1], g)
    return pull(u)[0], jnp.zeros_like(g)


fixed_point.defvjp(_forward, _backward)
