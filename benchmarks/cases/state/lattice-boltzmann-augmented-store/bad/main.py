import jax.numpy as jnp

from lattice import *


def run(cells=16, steps=3):
    populations = equilibrium(jnp.ones(cells))
    for _ in range(steps):
        populations = drive(stream(populations), force=1e-3)
    return populations.sum(0)


print(run())
