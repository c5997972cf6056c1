from functools import partial

import jax
import jax.numpy as jnp


@partial(jnp.vectorize, excluded={1}, signature="(3)->(k)")
def multipoles(position, degree):
    r = jnp.linalg.norm(position)
    return jnp.stack([position[2] ** ell / r ** (2 * ell + 1) for ell in range(degree + 1)])


@partial(jax.checkpoint, static_argnums=(1, 2))
def field_energy(positions, degrees, norm):
    terms = multipoles(positions, max(degrees))[:, jnp.array(degrees)]
    if norm == "l1":
        return jnp.abs(terms).sum()
    return jnp.square(terms).sum()


@jax.jit
def forces(positions):
    return -jax.grad(field_energy)(positions, [0, 2], "l2")


print(forces(jnp.ones((4, 3))))
