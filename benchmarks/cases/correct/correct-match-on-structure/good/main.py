from typing import NamedTuple

import jax
import jax.numpy as jnp


class LowRank(NamedTuple):
    factor: jax.Array
    jitter: float


@jax.jit
def apply_metric(metric, v):
    match metric:
        case None:
            return v
        case LowRank(factor, jitter):
            return factor @ (factor.T @ v) + jitter * v
        case {"scale": scale}:
            return scale * v
        case jax.Array(ndim=1):
            return metric * v
    match metric.shape:
        case (rows, cols) if rows == cols:
            return metric @ v + jnp.zeros(rows)
    raise TypeError("unsupported metric")


for metric in (None, LowRank(jnp.ones((3, 1)), 0.1), {"scale": 2.0}, jnp.ones(3), jnp.eye(3)):
    print(apply_metric(metric, jnp.ones(3)))
