import math
from functools import singledispatch

import jax
import jax.numpy as jnp


@singledispatch
def sinc(x):
    return 1.0 if x == 0 else math.sin(x) / x


@sinc.register(jax.Array)
@sinc.register(jax.core.Tracer)
def _(x):
    return jnp.sinc(x / jnp.pi)


@jax.jit
def slit_intensity(angles, width):
    return (sinc(width * jnp.sin(angles)) / sinc(0.0)) ** 2


print(slit_intensity(jnp.linspace(-1, 1, 5), 3.0))
