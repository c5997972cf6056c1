import jax
import jax.numpy as jnp
import numpy as np


class Advection:
    def __init__(self, courant):
        self.courant = courant

    def limiter(self, ratios):
        return np.array([max(0.0, min(1.0, float(r))) for r in ratios])

    def step(self, u):
        jump = jnp.roll(u, -1) - u
        ratios = jnp.roll(jump, 1) / (jump + 1e-9)
        flux = u + 0.5 * (1 - self.courant) * self.limiter(ratios) * jump
        return u - self.courant * (flux - jnp.roll(flux, 1))


class CompiledAdvection(Advection):
    def __init__(self, courant):
        super().__init__(courant)
        self.step = jax.jit(super().step)

    def limiter(self, ratios):
        return jnp.clip(ratios, 0.0, 1.0)


u = jnp.where(jnp.arange(12) < 6, 1.0, 0.0)
for solver in (Advection(0.4), CompiledAdvection(0.4)):
    print(solver.step(u))
