import jax
import jax.numpy as jnp
import numpy as np
from jax.experimental import pallas as pl

BETAS = np.array([0.9, 0.99], np.float32)


def fused_moments(moments, gradient, rate):
    def kernel(old, gradient_ref, rate_ref, new):
        g = gradient_ref[...]
        for power, (name, beta) in enumerate(zip(("first", "second"), BETAS), start=1):
            value = beta * old[name][...] + (1 - beta) * g**power
            new[name][...] = value * rate_ref[()]
        if len(old) > 2:
            raise NotImplementedError
        return None

    shapes = jax.tree.map(lambda m: jax.ShapeDtypeStruct(m.shape, m.dtype), moments)
    return pl.pallas_call(kernel, out_shape=shapes, interpret=True)(moments, gradient, rate)


moments = dict.fromkeys(["first", "second"], jnp.zeros(8))
print(jax.jit(fused_moments)(moments, jnp.ones(8), 0.5))
