import itertools
from functools import partial

import jax
import jax.numpy as jnp

DEFAULTS = {"eps": 1e-5, "axes": (0,)}
AXES = {"time": 0, "lat": 1, "lon": 2}


@partial(jax.jit, static_argnames="axes")
def anomalies(field, *, axes, eps):
    centred = field - field.mean(axes, keepdims=True)
    return centred / (centred.std(axes, keepdims=True) + eps)


def settings(*names):
    return DEFAULTS | {"axes": tuple(sorted(AXES[n] for n in names))}


temperature = jnp.arange(24.0).reshape(2, 3, 4)
for pair in itertools.combinations(AXES, 2):
    print(pair, anomalies(temperature, **settings(*pair)).max())
