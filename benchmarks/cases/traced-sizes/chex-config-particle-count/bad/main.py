import chex
import jax
import jax.numpy as jnp


@chex.dataclass(frozen=True)
class Swarm:
    particles: int = 16
    noise: float = 0.3


def propagate(key, x, noise):
    return 0.9 * x + noise * jax.random.normal(key)


@jax.jit
def assimilate(key, cloud, observation, swarm):
    move_key, pick_key = jax.random.split(key)
    keys = jax.random.split(move_key, swarm.particles)
    cloud = jax.vmap(propagate, (0, 0, None))(keys, cloud, swarm.noise)
    return jax.random.choice(pick_key, cloud, cloud.shape, p=jax.nn.softmax(-((cloud - observation) ** 2)))


swarm = Swarm()
print(assimilate(jax.random.key(0), jnp.zeros(swarm.particles), 0.4, swarm).mean())
