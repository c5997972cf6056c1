import functools

import haiku as hk
import jax
import jax.numpy as jnp


def block(x, *, residual):
    y = jax.nn.gelu(hk.Linear(x.shape[-1])(x))
    return x + y if residual else y


def forward(x):
    for depth in range(2):
        x = hk.remat(functools.partial(block, residual=depth > 0))(x)
    return x


net = hk.transform(forward)
print(jax.tree.map(jnp.shape, net.init(jax.random.key(0), jnp.ones((2, 4)))))
