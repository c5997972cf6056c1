import jax.numpy as jnp
from flax import nnx


class GaitEncoder(nnx.Module):
    def __init__(self, widths, rngs):
        self.stages = nnx.List()
        for before, after in zip(widths, widths[1:]):
            self.stages.append(nnx.Linear(before, after, rngs=rngs))

    def __call__(self, stride):
        for stage in self.stages:
            stride = nnx.tanh(stage(stride))
        return stride


encoder = GaitEncoder((6, 8, 2), nnx.Rngs(0))
print(encoder(jnp.ones((3, 6))).shape)
