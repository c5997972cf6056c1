import functools

import jax
import jax.numpy as jnp
from jax.experimental import pallas as pl


def _normalise(x, gain, eps):
    scale = jax.lax.rsqrt(jnp.mean(x * x, axis=-1, keepdims=True) + eps)
    return jnp.multiply(x * scale, gain)


def _kernel(x_ref, gain_ref, out_ref, *, eps):
    x = x_ref[...].astype(jnp.float32)
    out_ref[...] = _normalise(x, gain_ref[...], eps).astype(out_ref.dtype)


@functools.partial(jax.jit, static_argnames=("rows", "eps"))
def rms_norm(x, gain, rows=4, eps=1e-6):
    n, d = x.shape
    tile = pl.BlockSpec((rows, d), lambda i: (i, 0))
    return pl.pallas_call(
        functools.partial(_kernel, eps=eps),
        out_shape=jax.ShapeDtypeStruct(x.shape, x.dtype),
        grid=(n // rows,),
        in_specs=[tile, pl.BlockSpec((d,), lambda i: (0,))],
        out_specs=tile,
        interpret=True,
    )(x, gain)


print(rms_norm(jnp.ones((8, 16)), jnp.ones(16)).sum())
