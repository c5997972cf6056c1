import jax.numpy as jnp


def quantise_kernel(x_ref, codes_ref):
    x = x_ref[...]
    scales = jnp.abs(x).max(axis=1, keepdims=True) / 127
    codes_ref[...] = jnp.round(x / scales).astype(jnp.int8)
