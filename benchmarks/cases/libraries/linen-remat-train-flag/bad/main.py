import flax.linen as nn
import jax
import jax.numpy as jnp


class Block(nn.Module):
    width: int
    drop: float = 0.1

    @nn.compact
    def __call__(self, x, mask, train):
        h = nn.gelu(nn.Dense(self.width)(nn.LayerNorm()(x)))
        h = nn.Dropout(self.drop, deterministic=not train)(h)
        return x + h * mask[..., None]


class Encoder(nn.Module):
    depth: int = 2
    width: int = 8
    checkpoint: bool = True

    @nn.compact
    def __call__(self, x, mask, train=False):
        block = nn.remat(Block, static_argnums=(2,)) if self.checkpoint else Block
        for i in range(self.depth):
            x = block(self.width, name=f"block_{i}")(x, mask, train)
        return x.mean(1)


x, mask = jnp.ones((2, 5, 8)), jnp.ones((2, 5))
model = Encoder()
variables = model.init(jax.random.key(0), x, mask)
print(model.apply(variables, x, mask).shape)
