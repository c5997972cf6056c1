import jax
import jax.numpy as jnp
import numpy as np


def robust_loss(offset, readings):
    errors = readings - offset
    frozen = np.asarray(jax.lax.stop_gradient(errors))
    scale = float(np.median(np.abs(frozen)))
    kept = errors[np.abs(frozen) < 3 * scale]
    return jnp.mean((kept / scale) ** 2)


print(jax.grad(robust_loss)(0.5, jnp.array([1.0, 1.2, 0.9, 40.0])))
