import jax
import jax.numpy as jnp
import numpy as np


def checkerboard(like, flip):
    mask = np.zeros(like.shape[-1], dtype=bool)
    mask[::2] = True
    return ~mask if flip else mask


def coupling(weights, x, flip):
    mask = checkerboard(x, flip)
    frozen, moving = x[..., mask], x[..., ~mask]
    n_moving = int((~mask).sum())
    shift, log_scale = jnp.split(jnp.tanh(frozen @ weights), [n_moving], axis=-1)
    (where,) = np.nonzero(~mask)
    return x.at[..., where].set(moving * jnp.exp(log_scale) + shift), log_scale.sum(-1)


@jax.jit
def log_density(layers, x):
    log_det = 0.0
    for depth, weights in enumerate(layers):
        x, change = coupling(weights, x, depth % 2)
        log_det += change
    return log_det - 0.5 * (x**2).sum(-1) - 0.5 * np.prod(x.shape[1:]) * np.log(2 * np.pi)


print(log_density([0.1 * jnp.ones((3, 6))] * 3, jnp.ones((2, 6))))
