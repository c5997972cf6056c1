import jax
import jax.numpy as jnp
import numpy as np


def unravel_like(template):
    leaves, treedef = jax.tree_util.tree_flatten(template)

    def unravel(vector):
        ends = jnp.cumsum(np.array([leaf.size for leaf in leaves]))
        pieces = jnp.split(vector, ends[:-1])
        return treedef.unflatten([p.reshape(leaf.shape) for p, leaf in zip(pieces, leaves, strict=True)])

    return unravel


unravel = unravel_like({"b": jnp.zeros(2), "w": jnp.zeros((3, 2))})


def fitness(genome):
    policy = unravel(genome)
    return -jnp.sum(jnp.tanh(jnp.ones(3) @ policy["w"] + policy["b"]) ** 2)


population = jax.random.normal(jax.random.key(0), (10, 8))
print(fitness(population[0]))
print(jax.jit(jax.vmap(fitness))(population))
