from functools import partial

import jax
import jax.numpy as jnp


def laplacian(u, h):
    return (2 * u - jnp.roll(u, 1) - jnp.roll(u, -1)) / h**2


def smooth(u, f, h, sweeps):
    for _ in range(sweeps):
        u = u + h**2 / 3 * (f - laplacian(u, h))
    return u


@partial(jax.jit, static_argnames=("sweeps", "level"))
def v_cycle(u, f, h, level, sweeps=2):
    u = smooth(u, f, h, sweeps)
    if level == 0:
        return u
    residual = (f - laplacian(u, h))[::2]
    correction = v_cycle(jnp.zeros_like(residual), residual, 2 * h, level - 1, sweeps)
    return smooth(u + jnp.repeat(correction, 2), f, h, sweeps)


source = jnp.sin(jnp.linspace(0, 2 * jnp.pi, 32, endpoint=False))
print(v_cycle(jnp.zeros(32), source, 1 / 32, level=3)[:4])
