import jax
import jax.numpy as jnp
import optax


def make_optimiser(learning_rate, clip, stages):
    parts = [optax.clip(1.0)] if clip else []
    parts += [optax.ema(0.5) for _ in range(stages)]
    return optax.chain(*parts, optax.sgd(learning_rate))


optimiser = optax.inject_hyperparams(make_optimiser, static_args="stages")(
    learning_rate=0.1, clip=True, stages=2
)


@jax.jit
def step(weights, state):
    updates, state = optimiser.update(2 * weights, state)
    return optax.apply_updates(weights, updates), state


weights = jnp.ones(3)
print(step(weights, optimiser.init(weights))[0])
