import flax.linen as nn
import jax
import jax.numpy as jnp


class FareModel(nn.Module):
    @nn.compact
    def __call__(self, trips):
        return nn.Dense(1)(nn.relu(nn.Dense(8)(trips)))


def with_clock(trips):
    angle = trips[:, :1] * jnp.pi / 12
    return jnp.concatenate([trips, jnp.sin(angle), jnp.cos(angle)], axis=1)


model = FareModel()
trips = jnp.ones((6, 3))
variables = model.init(jax.random.key(0), with_clock(trips))


@jax.jit
def predict(variables, trips):
    return model.apply(variables, with_clock(trips))


print(predict(variables, trips).shape)
