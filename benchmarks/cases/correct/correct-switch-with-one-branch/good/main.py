import jax
import jax.numpy as jnp


def box_filter(levels, width):
    return jnp.convolve(levels, jnp.ones(width) / width, mode="same")


FILTERS = [box_filter]


@jax.jit
def smooth(levels, choice):
    return jax.lax.switch(choice, FILTERS, levels, 3)


print(smooth(jnp.arange(6.0), 0))
