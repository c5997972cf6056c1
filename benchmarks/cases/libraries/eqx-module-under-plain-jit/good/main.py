import equinox as eqx
import jax
import jax.numpy as jnp
import jax.random as jr
from jaxtyping import Array, Float


class SelfAttention(eqx.Module):
    qkv: Float[Array, "width three_width"]
    heads: int = eqx.field(static=True)

    def __call__(self, x: Float[Array, "tokens width"]) -> Float[Array, "tokens width"]:
        q, k, v = (part.reshape(len(x), self.heads, -1) for part in jnp.split(x @ self.qkv, 3, axis=-1))
        return jax.nn.dot_product_attention(q, k, v).reshape(x.shape)


@jax.jit
def reconstruction_error(model, residues):
    return jnp.mean((jax.vmap(model)(residues) - residues) ** 2)


model = SelfAttention(jr.normal(jr.key(0), (8, 24)), heads=2)
print(model(jnp.ones((5, 8))).shape)
print(reconstruction_error(model, jnp.ones((2, 5, 8))))
