import jax
import jax.numpy as jnp
from jax import lax


class Decoder:
    def __init__(self, key, vocab=11, width=8):
        self.embedding = jax.random.normal(key, (vocab, width))
        self.width = width

    def attend(self, query, cache, position):
        keys = cache[: position + 1]
        scores = keys @ query / self.width**0.5
        return jax.nn.softmax(scores) @ keys

    def generate(self, first, max_len):
        def body(i, state):
            tokens, cache = state
            x = self.embedding[tokens[i]]
            cache = cache.at[i].set(x)
            logits = self.embedding @ self.attend(x, cache, i)
            return tokens.at[i + 1].set(logits.argmax()), cache

        tokens = jnp.zeros(max_len, jnp.int32).at[0].set(first)
        return lax.fori_loop(0, max_len - 1, body, (tokens, jnp.zeros((max_len, self.width))))[0]


print(Decoder(jax.random.key(0)).generate(3, max_len=6))
