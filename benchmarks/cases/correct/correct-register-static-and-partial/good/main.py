from dataclasses import dataclass

import jax
import jax.numpy as jnp
from jax.tree_util import Partial, register_static


@register_static
@dataclass(frozen=True)
class Scheme:
    name: str
    steps: int


def pendulum(gravity, angle):
    return -gravity * jnp.sin(angle)


@jax.jit
def evolve(force, scheme, q, p):
    dt = 1.0 / scheme.steps
    for _ in range(scheme.steps):
        if scheme.name.startswith("symplectic"):
            p = p + dt * force(q)
            q = q + dt * p
        else:
            q, p = q + dt * p, p + dt * force(q)
    return q, p


print(evolve(Partial(pendulum, 9.8), Scheme("symplectic-euler", 5), 0.3, 0.0))
