import functools

import jax
import jax.numpy as jnp


@functools.partial(jax.jit, static_argnums=(0, 2,))
def bessel_j(order, x, nodes=64):
    tau = (jnp.arange(nodes) + 0.5) * jnp.pi / nodes
    return jnp.cos(order * tau - x[..., None] * jnp.sin(tau)).mean(-1)


def sideband_powers(modulation_depth, highest):
    amplitude = functools.partial(bessel_j, x=modulation_depth)
    return jax.lax.map(amplitude, jnp.arange(highest + 1)) ** 2


def main():
    depths = jnp.linspace(0.0, 3.0, 4)
    print("carrier", bessel_j(0, depths))
    print("sidebands", sideband_powers(depths, 3))


if __name__ == "__main__":
    main()
