import jax
import jax.numpy as jnp

from ising import sweep


def anneal(key, size=8, steps=10):
    spins = jnp.ones((size, size))
    temperatures = jnp.geomspace(4.0, 0.5, steps)

    def body(spins, inputs):
        key, temperature = inputs
        for parity, subkey in enumerate(jax.random.split(key)):
            spins = sweep(subkey, spins, parity, temperature=temperature)
        return spins, spins.mean()

    return jax.lax.scan(body, spins, (jax.random.split(key, steps), temperatures))


print(anneal(jax.random.key(0))[1])
