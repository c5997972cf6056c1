import jax
import jax.numpy as jnp


class Reservoir:
    def __init__(self, size, seed=0):
        k1, k2 = jax.random.split(jax.random.key(seed))
        self.recurrent = jax.random.normal(k1, (size, size)) / size
        self.inject = jax.random.normal(k2, (size,))
        self._compile()

    def _compile(self):
        self.states = jax.jit(self._states, static_argnums=2)

    def _states(self, inputs, washout):
        def tick(h, u):
            h = jnp.tanh(self.recurrent @ h + self.inject * u)
            return h, h

        _, history = jax.lax.scan(tick, jnp.zeros_like(self.inject), inputs)
        return history[washout:]


print(Reservoir(6).states(jnp.sin(jnp.arange(20.0)), 5).shape)
