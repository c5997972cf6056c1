import dataclasses
from functools import partial

import jax
import jax.numpy as jnp


@partial(jax.tree_util.register_dataclass, data_fields=["focal"], meta_fields=["resolution"])
@dataclasses.dataclass
class Camera:
    focal: float
    resolution: tuple[int, int]


@jax.tree_util.register_dataclass
@dataclasses.dataclass(kw_only=True)
class Shot:
    camera: Camera
    exposure: float
    colour: str = dataclasses.field(default="grey", metadata=dict(static=True))


@jax.jit
def vignette(shot: Shot):
    height, width = shot.camera.resolution
    y, x = jnp.mgrid[:height, :width]
    image = shot.exposure * jnp.cos(jnp.hypot(y - height / 2, x - width / 2) / shot.camera.focal) ** 4
    return jnp.tile(image[..., None], {"grey": 1, "rgb": 3}[shot.colour])


print(vignette(Shot(camera=Camera(10.0, (4, 6)), exposure=0.8, colour="rgb")).shape)
