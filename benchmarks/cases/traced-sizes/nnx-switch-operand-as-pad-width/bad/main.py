import jax.numpy as jnp
from flax import nnx


class Echo(nnx.Module):
    def __init__(self):
        self.gain = nnx.Param(jnp.array(0.4))


def dry(echo, wave, delay):
    return wave


def wet(echo, wave, delay):
    late = jnp.pad(wave, (delay, 0))[: wave.size]
    return wave + echo.gain[...] * late


print(nnx.switch(1, [dry, wet], Echo(), jnp.arange(6.0), 2))
