import equinox as eqx
import jax.numpy as jnp
import numpy as np


@eqx.filter_jit
def takings_per_stall(stalls, takings, num_stalls):
    return jnp.zeros(num_stalls).at[stalls].add(takings)


stalls = np.array([0, 2, 1, 2])
takings = np.array([12.0, 7.5, 3.0, 9.0])
num_stalls = int(stalls.max()) + 1
print(takings_per_stall(stalls, takings, num_stalls))
