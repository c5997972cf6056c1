import jax
import jax.numpy as jnp


class MountainCar:
    goal = 0.5

    def reset(self, key):
        return jnp.array([jax.random.uniform(key, minval=-0.6, maxval=-0.4), 0.0])

    def step(self, key, state, action):
        position, velocity = state
        velocity = velocity + 0.001 * action - 0.0025 * jnp.cos(3 * position)
        position = position + velocity
        return jnp.array([position, velocity]), -1.0, position >= self.goal


class Wrapper:
    def __init__(self, env):
        self._env = env

    def __getattr__(self, name):
        return getattr(self._env, name)


class AutoReset(Wrapper):
    def step(self, key, state, action):
        state, reward, done = self._env.step(key, state, action)
        if done:
            state = self.reset(key)
        return state, reward, done
