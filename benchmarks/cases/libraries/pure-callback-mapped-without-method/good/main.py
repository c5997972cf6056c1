import jax
import jax.numpy as jnp
import numpy as np
import scipy.special


def drum_mode(radius):
    like = jax.ShapeDtypeStruct(radius.shape, radius.dtype)

    def on_host(r):
        return np.asarray(scipy.special.j0(2.405 * np.asarray(r)), np.float32)

    return jax.pure_callback(on_host, like, radius, vmap_method="expand_dims")


print(drum_mode(jnp.float32(0.5)))
print(jax.vmap(drum_mode)(jnp.linspace(0.0, 1.0, 4)))
