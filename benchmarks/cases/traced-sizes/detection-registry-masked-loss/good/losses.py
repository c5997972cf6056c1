import jax.numpy as jnp
import optax

LOSSES = {}


def register(name):
    def decorator(fn):
        LOSSES[name] = fn
        return fn

    return decorator


@register("objectness")
def objectness(outputs, targets):
    return optax.sigmoid_binary_cross_entropy(outputs["logits"], targets["labels"] > 0).mean()


@register("box")
def box_l1(outputs, targets):
    foreground = targets["labels"] > 0
    error = jnp.abs(outputs["boxes"] - targets["boxes"]).sum(-1)
    return error.mean(where=foreground)
