from functools import partial

import jax
import jax.numpy as jnp
import optax


def poisson_nll(params, x, counts):
    log_rate = x @ params["w"] + params["b"]
    return jnp.mean(jnp.exp(log_rate) - counts * log_rate)


@partial(jax.jit, static_argnames=("loss_fn", "optimizer"))
def step(params, opt_state, batch, loss_fn, optimizer):
    loss, grads = jax.value_and_grad(loss_fn)(params, *batch)
    updates, opt_state = optimizer.update(grads, opt_state, params)
    return optax.apply_updates(params, updates), opt_state, loss


def fit(batch, epochs=5):
    params = {"w": jnp.zeros(3), "b": jnp.zeros(())}
    optimizer = optax.chain(optax.clip_by_global_norm(1.0), optax.adam(1e-2))
    opt_state = optimizer.init(params)
    for _ in range(epochs):
        params, opt_state, loss = step(params, opt_state, batch, poisson_nll, optimizer)
    return loss


if __name__ == "__main__":
    print(fit((jnp.ones((8, 3)), jnp.arange(8.0))))
