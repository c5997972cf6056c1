from functools import partial

import jax
import jax.numpy as jnp
from jax.experimental.pallas import pallas_call


def escape_kernel(re_ref, im_ref, count_ref, iterations):
    cr, ci = re_ref[...], im_ref[...]
    zr = zi = count = jnp.zeros_like(cr)
    for _ in range(iterations):
        zr, zi = zr * zr - zi * zi + cr, 2 * zr * zi + ci
        count += zr * zr + zi * zi < 4
    count_ref[...] = count


@partial(jax.jit, static_argnums=(0, 1))
def mandelbrot(size, iterations):
    re, im = jnp.meshgrid(jnp.linspace(-2, 1, size), jnp.linspace(-1, 1, size))
    launch = partial(pallas_call, out_shape=jax.ShapeDtypeStruct(re.shape, re.dtype), interpret=True)
    return launch(partial(escape_kernel, iterations=iterations))(re, im)


print(mandelbrot(8, 6))
