import diffrax
import jax
import jax.numpy as jnp


def cooling(t, temperature, rates):
    return -rates * (temperature - 20.0)


def final_temperature(rates):
    solution = diffrax.diffeqsolve(
        diffrax.ODETerm(cooling),
        diffrax.Heun(),
        t0=0.0,
        t1=2.0,
        dt0=0.5,
        y0=jnp.array([90.0, 70.0]),
        args=rates,
    )
    return solution.ys[-1]


print(jax.jacfwd(final_temperature)(jnp.array([0.3, 0.1])))
