import jax.numpy as jnp
from jax import lax, random


class Compose:
    def __init__(self, *stages):
        self.stages = list(stages)

    def __call__(self, key, images):
        for i, stage in enumerate(self.stages):
            images = stage(random.fold_in(key, i), images)
        return images


def flip(key, images):
    return jnp.where(random.bernoulli(key), images[..., ::-1], images)


def cutmix(key, images):
    size_key, corner_key = random.split(key)
    n, height, _ = images.shape
    side = height // 2
    top, left = random.randint(corner_key, (2,), 0, height - side)
    patch = lax.dynamic_slice(images[::-1], (0, top, left), (n, side, side))
    return lax.dynamic_update_slice(images, patch, (0, top, left))
