import functools

import jax
import jax.numpy as jnp


def summarise(logits, labels):
    picked = jnp.take_along_axis(jax.nn.log_softmax(logits), labels[:, None], axis=1)
    return dict(loss=-picked.mean(), accuracy=(logits.argmax(-1) == labels).mean())


@functools.partial(jax.pmap, axis_name="devices", in_axes=(None, 0, 0))
def eval_step(weights, x, labels):
    metrics = jax.lax.pmean(summarise(x @ weights, labels), "devices")
    return metrics


def shard(a):
    return a.reshape(jax.local_device_count(), -1, *a.shape[1:])


x, labels = jnp.ones((8, 3)), jnp.arange(8) % 2
print(eval_step(jnp.ones((3, 2)), shard(x), shard(labels)))
