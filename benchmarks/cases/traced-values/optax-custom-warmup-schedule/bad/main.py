from typing import NamedTuple

import jax
import jax.numpy as jnp
import optax


class WarmupState(NamedTuple):
    count: jax.Array


def scale_by_warmup(warmup_steps):
    def init_fn(params):
        return WarmupState(count=jnp.zeros([], jnp.int32))

    def update_fn(updates, state, params=None):
        count = state.count + 1
        factor = min(1.0, count / warmup_steps)
        return jax.tree.map(lambda g: factor * g, updates), WarmupState(count)

    return optax.GradientTransformation(init_fn, update_fn)


tx = optax.chain(optax.scale_by_adam(), scale_by_warmup(100), optax.scale(-1e-2))


@jax.jit
def train_step(params, opt_state):
    grads = jax.grad(lambda p: jnp.sum((p["w"] - 1) ** 2))(params)
    updates, opt_state = tx.update(grads, opt_state, params)
    return optax.apply_updates(params, updates), opt_state


params = {"w": jnp.zeros(3)}
print(train_step(params, tx.init(params))[0])
