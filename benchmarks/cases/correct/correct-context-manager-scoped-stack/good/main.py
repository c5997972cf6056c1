import jax
import jax.numpy as jnp

import ppl


def regression(x, y):
    slope = ppl.normal("slope", 0.0, 1.0)
    ppl.normal("y", slope * x, 0.5, observed=y)


@jax.jit
def log_joint(latents, x, y):
    with ppl.substitute(latents) as frame:
        regression(x, y)
    return sum(frame["scores"])


for slope in (0.5, 1.0):
    print(log_joint({"slope": slope}, jnp.arange(3.0), jnp.arange(3.0)))
print(jax.grad(log_joint)({"slope": 0.2}, jnp.ones(2), jnp.ones(2)))
