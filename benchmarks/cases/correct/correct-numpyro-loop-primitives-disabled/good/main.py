import jax.numpy as jnp
from numpyro.util import control_flow_prims_disabled, fori_loop

TOLLS = [2.5, 0.0, 4.0]


def pay(gate, purse):
    if TOLLS[gate] == 0:
        return purse
    return purse - TOLLS[gate]


with control_flow_prims_disabled():
    print(fori_loop(0, len(TOLLS), pay, jnp.array(20.0)))
