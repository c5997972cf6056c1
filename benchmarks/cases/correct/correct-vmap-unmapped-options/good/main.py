import jax
import jax.numpy as jnp


def price_path(key, spot, steps, payoff, options):
    shocks = jax.random.normal(key, (steps,))
    if options["antithetic"]:
        shocks = jnp.stack([shocks, -shocks])
    path = spot * jnp.exp(jnp.cumsum(0.2 * shocks / steps**0.5, axis=-1))
    if payoff == "asian":
        level = path[..., steps - options["window"] :].mean(-1)
    else:
        level = path[..., -1]
    return jnp.maximum(level - options["strike"], 0.0).mean()


over_paths = jax.vmap(price_path, in_axes=(0, None, None, None, None))
over_spots = jax.vmap(over_paths, in_axes=(None, 0) + (None,) * 3)

keys = jax.random.split(jax.random.key(0), 16)
options = {"antithetic": True, "window": 4, "strike": 100.0}
print(over_spots(keys, jnp.array([90.0, 110.0]), 12, "asian", options).mean(1))
