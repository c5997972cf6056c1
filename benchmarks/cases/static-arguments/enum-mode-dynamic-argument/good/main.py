import enum

import jax
import jax.numpy as jnp


class Window(enum.Enum):
    BOXCAR = enum.auto()
    HANN = enum.auto()


def periodogram(strain, window, /, rate=1.0):
    match window:
        case Window.HANN:
            taper = jnp.hanning(strain.size)
        case _:
            taper = jnp.ones(strain.size)
    return jnp.abs(jnp.fft.rfft(strain * taper)) ** 2 / (rate * jnp.sum(taper**2))


fast_periodogram = jax.jit(periodogram, static_argnums=1)

strain = jnp.sin(0.7 * jnp.arange(64))
print(fast_periodogram(strain, Window.HANN, rate=4096.0).argmax())
