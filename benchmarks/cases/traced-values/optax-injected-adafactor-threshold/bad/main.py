import jax
import jax.numpy as jnp
import optax

optimiser = optax.inject_hyperparams(optax.adafactor)(learning_rate=0.05)


@jax.jit
def step(tastes, opt_state, ratings):
    grads = jax.grad(lambda t: jnp.mean((t @ t.T - ratings) ** 2))(tastes)
    updates, opt_state = optimiser.update(grads, opt_state, tastes)
    return optax.apply_updates(tastes, updates), opt_state


tastes = jnp.ones((4, 2))
tastes, opt_state = step(tastes, optimiser.init(tastes), jnp.eye(4))
print(opt_state.hyperparams["learning_rate"])
