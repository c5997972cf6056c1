import jax
import jax.numpy as jnp

import rng


def langevin(x, steps, dt=0.01):
    def step(x, key):
        noise = jax.random.normal(rng.next_key(), x.shape)
        return x - dt * x**3 + jnp.sqrt(2 * dt) * noise, None

    return jax.lax.scan(step, x, jax.random.split(rng.next_key(), steps))[0]


samples = langevin(jnp.zeros(8), 20)
print(jax.random.permutation(rng.next_key(), samples))
