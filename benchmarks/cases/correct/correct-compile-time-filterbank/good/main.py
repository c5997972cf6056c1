import jax
import jax.numpy as jnp

RATE, CUTOFF = 16_000, 3_000.0


def passband(n):
    with jax.ensure_compile_time_eval():
        frequencies = jnp.fft.rfftfreq(n, 1 / RATE)
        kept = jnp.flatnonzero(frequencies < CUTOFF)
        count = int(kept[-1]) + 1
        if jnp.all(frequencies < CUTOFF):
            raise ValueError("the cutoff is above Nyquist")
    return kept, count


@jax.jit
def low_band_energy(audio):
    kept, count = passband(audio.shape[-1])
    spectrum = jnp.abs(jnp.fft.rfft(audio))
    return spectrum[:count] @ jnp.ones(count), spectrum[kept].max()


print(low_band_energy(jnp.sin(jnp.arange(64.0))))
