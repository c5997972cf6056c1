import functools

import jax
import jax.numpy as jnp


@functools.partial(jnp.vectorize, excluded={1, "drop_worst"}, signature="(n)->()")
def panel_score(marks, count, drop_worst=False):
    ranked = jnp.sort(marks)
    if drop_worst:
        ranked = ranked[1:]
    return ranked[:count].mean()


@jax.jit
def standings(marks):
    return panel_score(marks, 3, drop_worst=True)


print(standings(jnp.arange(10.0).reshape(2, 5)))
