import dataclasses

import jax
import jax.numpy as jnp


@jax.tree_util.register_static
@dataclasses.dataclass(frozen=True)
class Belt:
    slots: int
    direction: str


def advance(carry, parcel):
    belt, load = carry
    shift = 1 if belt.direction == "forward" else -1
    load = jnp.roll(load, shift) + parcel * jax.nn.one_hot(0, belt.slots)
    return (belt, load), load.sum()


@jax.jit
def run_belt(belt, parcels):
    (belt, load), totals = jax.lax.scan(advance, (belt, jnp.zeros(belt.slots)), parcels)
    return load.reshape(belt.slots // 2, 2), totals


print(run_belt(Belt(4, "forward"), jnp.arange(3.0)))
