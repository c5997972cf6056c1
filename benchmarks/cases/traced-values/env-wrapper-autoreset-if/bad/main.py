import jax
import jax.numpy as jnp

from envs import AutoReset, MountainCar

env = AutoReset(MountainCar())
keys = jax.random.split(jax.random.key(0), 4)
states = jax.vmap(env.reset)(keys)
states, rewards, dones = jax.vmap(env.step)(keys, states, jnp.ones(4))
print(rewards, dones)
