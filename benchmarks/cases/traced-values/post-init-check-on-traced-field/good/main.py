import dataclasses

import jax
import jax.numpy as jnp


@dataclasses.dataclass(frozen=True)
class Cosmology:
    omega_m: float = 0.3
    h: float = 0.7

    def __post_init__(self):
        if isinstance(self.omega_m, float) and not 0.0 < self.omega_m < 1.0:
            raise ValueError("omega_m must lie in (0, 1)")

    def hubble(self, z):
        return 100 * self.h * jnp.sqrt(self.omega_m * (1 + z) ** 3 + 1 - self.omega_m)


FIDUCIAL = Cosmology()


def chi_squared(omega_m, z, observed):
    model = dataclasses.replace(FIDUCIAL, omega_m=omega_m)
    return jnp.sum((model.hubble(z) - observed) ** 2)


z = jnp.linspace(0.1, 1.0, 5)
print(jax.vmap(chi_squared, [0, None, None])(jnp.linspace(0.2, 0.4, 3), z, FIDUCIAL.hubble(z)))
