import jax
import jax.numpy as jnp
import numpyro
import numpyro.distributions as dist
from numpyro.infer import Predictive


def model(weeks, heights=None):
    growth = numpyro.sample("growth_raw", dist.Normal(0.0, 1.0))
    growth = numpyro.deterministic("growth", 2.0 + 0.5 * growth)
    with numpyro.plate("plants", len(weeks)):
        numpyro.sample("height", dist.Normal(growth * weeks, 1.0), obs=heights)


prior = Predictive(model, num_samples=4)(jax.random.key(0), jnp.arange(5.0))
print(prior["height"].shape)
