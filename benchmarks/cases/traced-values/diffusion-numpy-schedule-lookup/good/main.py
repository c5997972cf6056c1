import jax
import jax.numpy as jnp

from schedule import LinearSchedule


def make_loss(schedule):
    def loss(weights, key, images):
        t_key, noise_key = jax.random.split(key)
        t = jax.random.randint(t_key, (images.shape[0],), 0, schedule.steps)
        noise = jax.random.normal(noise_key, images.shape)
        return jnp.mean((schedule.add_noise(images, noise, t) @ weights - noise) ** 2)

    return jax.jit(jax.value_and_grad(loss))


print(make_loss(LinearSchedule(50))(jnp.eye(6), jax.random.key(1), jnp.ones((4, 6)))[0])
