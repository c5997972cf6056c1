import functools

import jax
import jax.numpy as jnp
from jax.experimental import pallas as pl


def load(ref, j, chunk):
    return ref[:, pl.ds(j * chunk, chunk)]


def store(dest, j, chunk, value):
    dest[:, j * chunk : (j + 1) * chunk] = value


def kernel(chunk, log, x, out):
    rows, cols = x.shape
    assert cols % chunk == 0

    def accumulate(j, total):
        return total + jnp.exp(load(x, j, chunk)).sum(1, keepdims=True)

    total = jax.lax.fori_loop(0, cols // chunk, accumulate, jnp.zeros((rows, 1), x.dtype))
    for j in range(cols // chunk):
        p = jnp.exp(load(x, j, chunk)) / total
        store(out, j, chunk, jnp.log(p) if log else p)


@functools.partial(jax.jit, static_argnums=(1, 2))
def softmax(x, chunk, log=False):
    return pl.pallas_call(functools.partial(kernel, chunk, log), out_shape=x, interpret=True)(x)


print(softmax(jnp.ones((2, 8)), 4, True))
