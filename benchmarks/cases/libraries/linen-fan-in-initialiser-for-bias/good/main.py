import flax.linen as nn
import jax
import jax.numpy as jnp


class Critic(nn.Module):
    width: int = 8

    @nn.compact
    def __call__(self, pose, torque):
        init = nn.initializers.lecun_uniform()
        x = jnp.concatenate([pose, torque], axis=-1)
        x = nn.Dense(self.width, kernel_init=init, bias_init=nn.initializers.uniform(0.1))(x)
        return nn.Dense(1)(nn.relu(x))


variables = Critic().init(jax.random.key(0), jnp.ones((1, 3)), jnp.ones((1, 2)))
print(jax.tree.map(jnp.shape, variables))
