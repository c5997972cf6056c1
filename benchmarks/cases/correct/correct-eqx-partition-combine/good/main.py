import equinox as eqx
import jax
import jax.numpy as jnp
import optax


class Siren(eqx.Module):
    net: eqx.nn.MLP
    octaves: int
    periodic: bool

    def __call__(self, t):
        features = t * 2.0 ** jnp.arange(self.octaves)
        return self.net(jnp.sin(features) if self.periodic else features)


model = Siren(eqx.nn.MLP(3, "scalar", 8, 1, key=jax.random.key(0)), octaves=3, periodic=True)
arrays, skeleton = eqx.partition(model, eqx.is_array)
sgd = optax.sgd(0.01)


@jax.jit
def fit(arrays, ts):
    def loss(arrays):
        return jnp.mean((jax.vmap(eqx.combine(arrays, skeleton))(ts) - ts) ** 2)

    def update(carry, _):
        arrays, state = carry
        updates, state = sgd.update(jax.grad(loss)(arrays), state)
        return (eqx.apply_updates(arrays, updates), state), None

    return jax.lax.scan(update, (arrays, sgd.init(arrays)), None, 3)[0][0]


print(eqx.combine(fit(arrays, jnp.linspace(0, 1, 5)), skeleton)(0.5))
