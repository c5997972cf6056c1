import jax.numpy as jnp


def loudness(pressure):
    return jnp.piecewise(
        pressure,
        [pressure <= 1.0, pressure > 1.0],
        [lambda p: p, lambda p: 1.0 + jnp.log(p)],
    )


print(loudness(jnp.array([0.5, 2.0, 8.0])))
