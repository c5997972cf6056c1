import jax
import jax.numpy as jnp

from fem.mesh import Mesh


def stiffness(conductivity, mesh):
    k = conductivity / mesh.spacing
    diagonal = jnp.zeros(mesh.cells + 1).at[:-1].add(k).at[1:].add(k)
    return jnp.diag(diagonal) - jnp.diag(k, 1) - jnp.diag(k, -1)


assemble = jax.jit(stiffness, static_argnums=1)
mesh = Mesh.unit(cells=6)
print(assemble(jnp.ones(6), mesh=mesh))
