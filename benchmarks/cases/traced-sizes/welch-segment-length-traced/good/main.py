import functools

import jax
import jax.numpy as jnp
from jax.scipy import signal


@functools.partial(jax.jit, static_argnames=("rate", "seconds"))
def hum_spectrum(recording, rate, seconds=2):
    _, power = signal.welch(recording, fs=rate, nperseg=rate * seconds)
    return power


print(hum_spectrum(jnp.sin(jnp.arange(64.0)), 8).shape)
