import jax
import jax.numpy as jnp
import lineax as lx


def ring_stiffness(shift):
    return 3.0 * shift - jnp.roll(shift, 1) - jnp.roll(shift, -1)


load = jnp.array([1.0, 0.0, 0.0, 0.0])
operator = lx.FunctionLinearOperator(ring_stiffness, jax.ShapeDtypeStruct(load.shape, load.dtype))
print(lx.linear_solve(operator, load, lx.LU()).value)
