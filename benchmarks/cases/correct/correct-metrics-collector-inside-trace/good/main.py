import jax
import jax.numpy as jnp
import optax


class Summary:
    def __init__(self):
        self.scalars = {}

    def log(self, name, value):
        self.scalars[name] = value


def elbo(params, key, x):
    summary = Summary()

    def sample(name):
        nonlocal key
        key, subkey = jax.random.split(key)
        z = params["mean"] + jnp.exp(params["log_std"]) * jax.random.normal(subkey, x.shape)
        summary.log(name, z.mean())
        return z

    error = sum(jnp.mean((sample(f"draw{i}") - x) ** 2) for i in range(2))
    summary.log("error", error)
    return error - params["log_std"], summary.scalars


@jax.jit
def step(params, key, x):
    grads, metrics = jax.grad(elbo, has_aux=True)(params, key, x)
    metrics["grad_norm"] = optax.tree.norm(grads)
    return jax.tree.map(lambda p, g: p - 0.1 * g, params, grads), metrics


_, metrics = step({"mean": 0.0, "log_std": 0.0}, jax.random.key(0), jnp.ones(3))
print({name: round(float(v), 3) for name, v in metrics.items() if v > -10})
