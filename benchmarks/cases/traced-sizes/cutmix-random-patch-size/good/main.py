import jax.numpy as jnp
from jax import jit, random

import augment

pipeline = augment.Compose(augment.flip, augment.cutmix)
images = jnp.arange(128.0).reshape(2, 8, 8)
print(jit(pipeline)(random.PRNGKey(0), images).sum())
