import jax.numpy as jnp
from flax import nnx


class ChordModel(nnx.Module):
    def __init__(self, rngs):
        self.embed = nnx.Embed(12, 8, rngs=rngs)
        self.attend = nnx.MultiHeadAttention(num_heads=2, in_features=8, decode=False, rngs=rngs)

    def __call__(self, chords):
        x = self.embed(chords)
        mask = nnx.make_causal_mask(chords)
        return self.embed.attend(x + self.attend(x, mask=mask))


model = ChordModel(nnx.Rngs(0))
print(model(jnp.zeros((3, 5), jnp.int32)).shape)
