import functools

import equinox as eqx
import jax
import jax.numpy as jnp


class Tray(eqx.Module):
    grid: tuple = eqx.field(static=True, converter=tuple)
    layers: int = eqx.field(static=True, converter=int)


@functools.partial(jax.jit, static_argnums=0)
def pack(tray, weights):
    return jnp.broadcast_to(weights.reshape(tray.grid), (tray.layers, *tray.grid))


orders = jnp.array([1, 3, 2])
print(pack(Tray([2, 3], orders.max()), jnp.arange(6.0)).shape)
