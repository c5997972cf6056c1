import jax
import jax.numpy as jnp
from jax import lax


@jax.jit
def synthesise(phonemes, durations, delay, style, passes):
    frames = jnp.repeat(phonemes, durations, axis=0, total_repeat_length=12)
    frames = jnp.roll(frames, shift=delay, axis=0)
    echo = jnp.eye(12, k=delay) @ frames
    envelope = jnp.linspace(1.0, 1.0 / passes, num=len(frames))[:, None]
    frames = lax.switch(style, [lambda f: f, lambda f: f + 0.3 * echo, jnp.negative], frames * envelope)
    frames = lax.fori_loop(0, passes, lambda _, f: (f + jnp.roll(f, 1, 0)) / 2, frames)
    onset = lax.dynamic_slice_in_dim(frames, durations[0], 3)
    peak = jnp.unravel_index(frames.argmax(), frames.shape)
    lengths = jnp.unique(durations, size=3, fill_value=0)
    return onset, frames[peak], jnp.quantile(frames, 1 / passes), lengths


phonemes = jnp.arange(6.0).reshape(3, 2)
print(synthesise(phonemes, jnp.array([3, 5, 4]), 2, 1, 2))
