import equinox as eqx
import jax
import jax.numpy as jnp


@eqx.filter_checkpoint
def fold_dough(layers, folds, style):
    for _ in range(folds):
        layers = layers * (3.0 if style == "letter" else 4.0)
    return layers


@jax.jit
def flakiness(layers):
    return jnp.log(fold_dough(layers, 3, style="letter")).sum()


print(jax.grad(flakiness)(jnp.ones(2)))
