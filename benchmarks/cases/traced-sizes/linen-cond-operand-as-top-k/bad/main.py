import flax.linen as nn
import jax
import jax.numpy as jnp


class Shortlist(nn.Module):
    keep: int = 2

    @nn.compact
    def __call__(self, bids, strict):
        scores = nn.Dense(bids.shape[-1])(bids)

        def best(module, scores, keep):
            return jax.lax.top_k(scores, keep)[0].sum(-1) / keep

        def overall(module, scores, keep):
            return scores.mean(-1)

        return nn.cond(strict, best, overall, self, scores, self.keep)


print(Shortlist().init_with_output(jax.random.key(0), jnp.ones((3, 5)), True)[0])
