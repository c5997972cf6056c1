import equinox as eqx
import jax
import jax.numpy as jnp


class Tare(eqx.Module):
    baseline: jax.Array
    momentum: float = eqx.field(static=True)

    def __init__(self, size, momentum=0.9):
        self.baseline = jnp.zeros(size)
        self.momentum = momentum

    def __call__(self, weights):
        baseline = self.momentum * self.baseline + (1 - self.momentum) * weights.mean(0)
        return weights - baseline, eqx.tree_at(lambda tare: tare.baseline, self, baseline)


@eqx.filter_jit
def weigh(tare, weights):
    return tare(weights)


net_weights, tare = weigh(Tare(2), jnp.ones((4, 2)))
print(net_weights, tare.baseline)
