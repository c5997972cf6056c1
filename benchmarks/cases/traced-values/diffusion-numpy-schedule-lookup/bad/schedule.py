import jax.numpy as jnp
import numpy as np


class LinearSchedule:
    def __init__(self, steps, low=1e-4, high=0.02):
        self.steps = steps
        betas = np.linspace(low, high, steps)
        self.alpha_bar = np.cumprod(1.0 - betas)

    def add_noise(self, x, noise, t):
        a = self.alpha_bar[t][:, None]
        return jnp.sqrt(a) * x + jnp.sqrt(1 - a) * noise
