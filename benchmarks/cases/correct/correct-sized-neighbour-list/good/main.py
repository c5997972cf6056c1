import jax
import jax.numpy as jnp


def neighbours(positions, cutoff, capacity=None):
    distance = jnp.linalg.norm(positions[:, None] - positions[None], axis=-1)
    close = jnp.triu(distance < cutoff, 1)
    if capacity is None:
        capacity = int(close.sum() * 1.25) + 1
    i, j = jnp.nonzero(close, size=capacity, fill_value=0)
    return i, j, capacity


class Simulation:
    def __init__(self, positions, cutoff):
        self.cutoff = cutoff
        *_, self.capacity = neighbours(positions, cutoff)
        self.forces = jax.jit(jax.grad(lambda r: -self.energy(r)))

    def energy(self, positions):
        i, j, capacity = neighbours(positions, self.cutoff, self.capacity)
        squared = jnp.sum((positions[i] - positions[j]) ** 2, axis=-1)
        return jnp.where(i != j, jnp.exp(-squared), jnp.zeros(capacity)).sum()


positions = jax.random.uniform(jax.random.key(0), (8, 2))
print(Simulation(positions, 0.5).forces(positions))
