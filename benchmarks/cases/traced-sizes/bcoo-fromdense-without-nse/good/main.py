import jax
import jax.numpy as jnp
from jax.experimental import sparse


@jax.jit
def spread_rumour(closeness, heard):
    links = jnp.where(closeness > 0.5, closeness, 0.0)
    graph = sparse.BCOO.fromdense(links, nse=2 * len(heard))
    return graph @ heard


print(spread_rumour(jnp.eye(4, k=1), jnp.ones(4)))
