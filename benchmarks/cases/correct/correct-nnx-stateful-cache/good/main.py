import jax.numpy as jnp
from flax import nnx


class Memory(nnx.Variable):
    pass


class StreamingConv(nnx.Module):
    def __init__(self, taps, channels, causal_skip, rngs):
        self.taps = taps
        self.causal_skip = causal_skip
        self.mix = nnx.Linear(taps * channels, channels, rngs=rngs)
        self.window = Memory(jnp.zeros((taps, channels)))
        self.seen = Memory(jnp.array(0))

    def __call__(self, frame):
        self.window[self.seen[...] % self.taps] = frame
        self.seen[...] += 1
        y = self.mix(self.window[...].reshape(self.taps * frame.shape[0]))
        if self.causal_skip:
            y += frame
        return y


@nnx.jit
def stream(layer, frame):
    if layer.taps > 1:
        frame = frame / layer.taps
    return layer(frame)


layer = StreamingConv(3, 2, True, nnx.Rngs(0))
for t in range(4):
    print(stream(layer, jnp.full(2, float(t))))
