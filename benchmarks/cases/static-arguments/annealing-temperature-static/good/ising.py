from functools import partial

import jax
import jax.numpy as jnp


@partial(jax.jit, static_argnames=("parity",))
def sweep(key, spins, parity, temperature):
    field = sum(jnp.roll(spins, s, a) for s in (1, -1) for a in (0, 1))
    rows, cols = jnp.indices(spins.shape)
    accept = jax.random.uniform(key, spins.shape) < jnp.exp(-2 * spins * field / temperature)
    return jnp.where(accept & ((rows + cols) % 2 == parity), -spins, spins)
