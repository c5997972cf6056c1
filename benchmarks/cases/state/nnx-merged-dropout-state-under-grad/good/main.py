import jax
import jax.numpy as jnp
from flax import nnx


class YieldNet(nnx.Module):
    def __init__(self, rngs):
        self.hidden = nnx.Linear(4, 8, rngs=rngs)
        self.dropout = nnx.Dropout(0.2, rngs=rngs)
        self.out = nnx.Linear(8, 1, rngs=rngs)

    def __call__(self, soil):
        return self.out(self.dropout(nnx.relu(self.hidden(soil))))


graphdef, params, rest = nnx.split(YieldNet(nnx.Rngs(0)), nnx.Param, ...)


def loss(params, soil, tonnes):
    model = nnx.merge(graphdef, params, rest, copy=True)
    return jnp.mean((model(soil)[:, 0] - tonnes) ** 2)


grads = jax.grad(loss)(params, jnp.ones((3, 4)), jnp.ones(3))
print(jax.tree.map(jnp.shape, grads))
