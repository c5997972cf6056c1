from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from jax.sharding import Mesh, PartitionSpec as P

mesh = Mesh(np.array(jax.devices()), ("ring",))


@jax.jit
@partial(jax.shard_map, mesh=mesh, in_specs=P("ring"), out_specs=P("ring"))
def ring_potential(bodies):
    n = jax.lax.psum(1, "ring")
    shift = [(i, (i + 1) % n) for i in range(n)]
    visitors, potential = bodies, 0.0
    for hop in range(jax.lax.axis_size("ring")):
        potential -= jnp.sum(1 / jnp.hypot(bodies[:, None] - visitors, 0.1), axis=1)
        if hop < n - 1:
            visitors = jax.lax.ppermute(visitors, "ring", shift)
    return potential


print(ring_potential(jnp.arange(8.0)))
