import jax
import jax.numpy as jnp
import numpy as np
from scipy.optimize import linear_sum_assignment


def on_host(result_like):
    def decorate(fn):
        def call(*args):
            return jax.pure_callback(fn, result_like(*args), *args, vmap_method="sequential")

        return call

    return decorate


@on_host(lambda cost: jax.ShapeDtypeStruct(cost.shape[:1], jnp.int32))
def hungarian(cost):
    cost = np.array(cost)
    if not np.isfinite(cost).all():
        cost[~np.isfinite(cost)] = 1e6
    return linear_sum_assignment(cost)[1].astype(np.int32)


@jax.jit
@jax.vmap
def set_loss(predicted, target):
    cost = jnp.abs(predicted[:, None] - target[None])
    return jnp.abs(predicted - target[hungarian(cost)]).sum()


print(set_loss(jnp.arange(6.0).reshape(2, 3), jnp.ones((2, 3))))
