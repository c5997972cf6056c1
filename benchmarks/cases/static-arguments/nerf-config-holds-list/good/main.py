from functools import partial

import jax
import jax.numpy as jnp

from config import load_config


def encode(x, bands):
    return jnp.concatenate([f(x * 2.0**b) for b in bands for f in (jnp.sin, jnp.cos)], -1)


@partial(jax.jit, static_argnames="cfg")
def render(weights, origins, directions, cfg):
    t = jnp.linspace(cfg.near, cfg.far, cfg.samples)
    points = origins[:, None] + t[None, :, None] * directions[:, None]
    density = jax.nn.softplus(encode(points, cfg.bands) @ weights)
    return 1.0 - jnp.exp(-density.mean(-1))


if __name__ == "__main__":
    cfg = load_config(levels=4)
    print(render(jnp.ones(24), jnp.zeros((5, 3)), jnp.ones((5, 3)), cfg))
