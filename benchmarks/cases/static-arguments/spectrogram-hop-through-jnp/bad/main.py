import jax
import jax.numpy as jnp


def _frames(signal, width, hop):
    starts = jnp.arange(0, signal.shape[0] - width + 1, hop)
    return signal[starts[:, None] + jnp.arange(width)] * jnp.hanning(width)


frames = jax.jit(_frames, static_argnums=(1, 2))


class MultiScaleLoss:
    def __init__(self, widths=(16, 32, 64), overlap=4):
        self.widths = widths
        self.overlap = overlap

    def magnitude(self, signal, width):
        hop = jnp.maximum(width // self.overlap, 1)
        return jnp.abs(jnp.fft.rfft(frames(signal, width, hop)))

    def __call__(self, estimate, target):
        total = 0.0
        for width in self.widths:
            total += jnp.mean((self.magnitude(estimate, width) - self.magnitude(target, width)) ** 2)
        return total


loss = jax.jit(MultiScaleLoss())
t = jnp.arange(256.0)
print(loss(jnp.sin(t), jnp.sin(1.1 * t)))
