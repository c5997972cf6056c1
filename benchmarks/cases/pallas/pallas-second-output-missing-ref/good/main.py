import jax
import jax.numpy as jnp
from jax.experimental import pallas as pl

from kernels import quantise_kernel


def quantise(x):
    outputs = [jax.ShapeDtypeStruct(x.shape, jnp.int8)]
    outputs.append(jax.ShapeDtypeStruct((x.shape[0], 1), x.dtype))
    codes, scales = pl.pallas_call(quantise_kernel, out_shape=outputs, interpret=True)(x)
    return codes, scales


print(quantise(jnp.arange(16.0).reshape(2, 8)))
