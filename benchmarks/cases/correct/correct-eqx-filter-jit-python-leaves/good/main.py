from typing import Callable

import equinox as eqx
import jax
import jax.numpy as jnp


class Forecaster(eqx.Module):
    cell: eqx.nn.GRUCell
    hidden: int
    squash: Callable

    def __init__(self, hidden, key):
        self.cell = eqx.nn.GRUCell(1, hidden, key=key)
        self.hidden = hidden
        self.squash = jnp.tanh

    def __call__(self, x, horizon):
        def step(h, _):
            h = self.cell(x, h)
            return h, self.squash(h[0])

        return jax.lax.scan(step, jnp.zeros(self.hidden), length=horizon)[1]


@eqx.filter_jit
def evaluate(model, xs, horizon, reduction):
    paths = eqx.filter_vmap(model, in_axes=(0, None))(xs, horizon)
    if horizon > 3:
        paths = paths[:, : horizon - 1]
    return getattr(jnp, reduction)(paths)


print(evaluate(Forecaster(4, jax.random.key(0)), jnp.ones((3, 1)), 5, "mean"))
