import functools

import jax
import jax.numpy as jnp
import numpy as np


@functools.cache
def gauss_nodes(order):
    nodes, weights = np.polynomial.hermite_e.hermegauss(order)
    return nodes, weights / weights.sum()


@functools.lru_cache(maxsize=8)
def expectation_for(order, utility):
    @jax.jit
    def expectation(mean, std):
        nodes, weights = gauss_nodes(order)
        keep = weights > 1e-3
        if not keep.all():
            nodes, weights = nodes[keep], weights[keep]
        return jnp.dot(weights, utility(mean + std * nodes))

    return expectation


for order in (3, 9, 9):
    print(expectation_for(order, jnp.tanh)(0.5, 0.2), gauss_nodes(order)[0].max())
