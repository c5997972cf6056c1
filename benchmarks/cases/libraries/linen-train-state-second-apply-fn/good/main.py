from collections.abc import Callable

import flax.linen as nn
import jax
import jax.numpy as jnp
import optax
from flax import struct
from flax.training import train_state


class State(train_state.TrainState):
    embed_fn: Callable = struct.field(pytree_node=False)


@jax.jit
def train_step(state, shelves, sales):
    def loss(params):
        codes = state.embed_fn(params["embed"], shelves)
        return jnp.mean((state.apply_fn(params["head"], codes)[:, 0] - sales) ** 2)

    return state.apply_gradients(grads=jax.grad(loss)(state.params))


embed, head = nn.Embed(5, 4), nn.Dense(1)
shelves, key = jnp.arange(3), jax.random.key(0)
params = {"embed": embed.init(key, shelves), "head": head.init(key, jnp.ones((1, 4)))}
state = State.create(apply_fn=head.apply, embed_fn=embed.apply, params=params, tx=optax.sgd(0.1))
print(train_step(state, shelves, jnp.ones(3)).step)
