import jax
import jax.numpy as jnp

from data import scans


@jax.jit
def dice(threshold, batch):
    predicted = batch["volume"] > threshold
    overlap = jnp.sum(predicted & batch["label"])
    return 2 * overlap / (predicted.sum() + batch["label"].sum())


for batch in scans(["patient01", "patient02"]):
    name = batch.pop("path")
    print(name, dice(0.5, batch))
