import jax
import jax.numpy as jnp


def simpson(f, a, b):
    return (b - a) / 6 * (f(a) + 4 * f((a + b) / 2) + f(b))


def integrate(f, a, b, tolerance=1e-3):
    middle = (a + b) / 2
    coarse = simpson(f, a, b)
    fine = simpson(f, a, middle) + simpson(f, middle, b)
    if abs(fine - coarse) < 15 * tolerance:
        return fine + (fine - coarse) / 15
    return integrate(f, a, middle, tolerance / 2) + integrate(f, middle, b, tolerance / 2)


@jax.jit
def band_radiance(temperature):
    return integrate(lambda nu: nu**3 / jnp.expm1(nu / temperature), 0.5, 4.5)


print(band_radiance(1.2))
