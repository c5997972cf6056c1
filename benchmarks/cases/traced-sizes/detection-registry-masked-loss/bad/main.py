import jax
import jax.numpy as jnp

from losses import LOSSES

WEIGHTS = {"objectness": 1.0, "box": 5.0}


@jax.jit
def total_loss(outputs, targets):
    return sum(weight * LOSSES[name](outputs, targets) for name, weight in WEIGHTS.items())


outputs = {"logits": jnp.zeros(4), "boxes": jnp.ones((4, 4))}
targets = {"labels": jnp.array([0, 2, 0, 1]), "boxes": jnp.zeros((4, 4))}
print(total_loss(outputs, targets))
