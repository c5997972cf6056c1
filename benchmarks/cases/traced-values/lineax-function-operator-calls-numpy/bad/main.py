import jax
import jax.numpy as jnp
import lineax as lx
import numpy as np


def ring_stiffness(shift):
    return 3.0 * shift - np.roll(shift, 1) - np.roll(shift, -1)


load = jnp.array([1.0, 0.0, 0.0, 0.0])
operator = lx.FunctionLinearOperator(ring_stiffness, jax.ShapeDtypeStruct(load.shape, load.dtype))
print(lx.linear_solve(operator, load, lx.LU()).value)
