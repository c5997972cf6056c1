import jax
import jax.numpy as jnp
from flax import nnx


class Router(nnx.Module):
    def __init__(self, width, experts, *, rngs):
        self.gate = nnx.Linear(width, experts, rngs=rngs)

    def __call__(self, x, k):
        scores, chosen = jax.lax.top_k(self.gate(x), k)
        return jax.nn.softmax(scores), chosen


class Mixture(nnx.Module):
    def __init__(self, width, experts, *, rngs):
        self.router = Router(width, experts, rngs=rngs)
        self.experts = nnx.Param(jax.random.normal(rngs.params(), (experts, width, width)))

    def __call__(self, x, k=1):
        weights, chosen = self.router(x, k)
        return jnp.einsum("bk,bkio,bi->bo", weights, self.experts[...][chosen], x)


@nnx.jit(static_argnames="active")
def eval_step(model, x, active):
    return jnp.mean((model(x, k=active) - x) ** 2)


model = Mixture(4, 6, rngs=nnx.Rngs(0))
for active in (1, 2):
    print(eval_step(model, jnp.ones((3, 4)), active))
