import jax
import jax.numpy as jnp

CHUNK = 4


@jax.jit
def nearest_depot(homes, depots):
    chunk = min(CHUNK, homes.shape[0])
    return jax.lax.map(lambda home: jnp.argmin(jnp.abs(depots - home).sum(-1)), homes, batch_size=chunk)


print(nearest_depot(jnp.ones((8, 2)), jnp.eye(2)))
