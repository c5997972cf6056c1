import functools

import chex
import jax
import jax.numpy as jnp


@chex.dataclass(frozen=True, mappable_dataclass=False)
class Loom:
    shafts: int = 4
    repeats: int = 2


@functools.partial(jax.jit, static_argnames="loom")
def draft(threads, loom):
    return jnp.tile(threads.reshape(loom.shafts, -1), (1, loom.repeats))


print(draft(jnp.arange(8), Loom(shafts=2)))
