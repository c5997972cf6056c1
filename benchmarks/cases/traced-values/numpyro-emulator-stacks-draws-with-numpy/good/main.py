import jax
import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist
from numpyro.infer import MCMC, NUTS


class GlacierEmulator:
    names = ("melt", "snowfall")

    def __init__(self):
        self.basis = np.linspace(-1.0, 1.0, 8).reshape(2, 4)

    def predict(self, parameters):
        ordered = jnp.stack([parameters[name] for name in self.names])
        return jnp.tanh(ordered @ self.basis)


emulator = GlacierEmulator()


def model(thickness):
    melt = numpyro.sample("melt", dist.Uniform(0.0, 2.0))
    snowfall = numpyro.sample("snowfall", dist.Uniform(0.0, 1.0))
    expected = emulator.predict({"melt": melt, "snowfall": snowfall})
    numpyro.sample("thickness", dist.Normal(expected, 0.3), obs=thickness)


mcmc = MCMC(NUTS(model), num_warmup=3, num_samples=3, progress_bar=False)
mcmc.run(jax.random.key(0), jnp.zeros(4))
print(mcmc.get_samples()["melt"])
