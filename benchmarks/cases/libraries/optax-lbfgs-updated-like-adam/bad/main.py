import jax
import jax.numpy as jnp
import optax

solver = optax.lbfgs(memory_size=3)


def chain_energy(heights):
    hung = jnp.pad(heights, 1)
    return 5.0 * jnp.sum(jnp.diff(hung) ** 2) + jnp.sum(heights)


@jax.jit
def relax(heights, state):
    energy, grads = jax.value_and_grad(chain_energy)(heights)
    updates, state = solver.update(grads, state, heights)
    return optax.apply_updates(heights, updates), state, energy


heights = jnp.zeros(5)
heights, state, energy = relax(heights, solver.init(heights))
print(heights, energy)
