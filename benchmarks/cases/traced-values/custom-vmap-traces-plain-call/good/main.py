import jax.numpy as jnp
from jax.custom_batching import custom_vmap


@custom_vmap
def postage(grams):
    return jnp.where(grams < 100, 1.2, 1.2 + 0.01 * grams)


@postage.def_vmap
def postage_in_bulk(axis_size, in_batched, grams):
    return 1.2 + 0.01 * grams * (grams >= 100), in_batched[0]


print(postage(jnp.float32(140.0)))
