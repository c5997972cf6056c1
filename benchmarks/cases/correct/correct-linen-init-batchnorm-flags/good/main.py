from functools import partial
from typing import Sequence

import flax.linen as nn
import jax
import jax.numpy as jnp


class RunningCentre(nn.Module):
    momentum: float = 0.9

    @nn.compact
    def __call__(self, x, update):
        centre = self.variable("stats", "centre", jnp.zeros, x.shape[-1:])
        if update and not self.is_initializing():
            centre.value = self.momentum * centre.value + (1 - self.momentum) * x.mean(0)
        return x - centre.value


class Projector(nn.Module):
    widths: Sequence[int]

    def setup(self):
        self.layers = [nn.Dense(w) for w in self.widths]
        self.centre = RunningCentre()

    def __call__(self, x, train):
        for layer in self.layers:
            x = layer(x)
            if layer is not self.layers[-1]:
                x = nn.relu(x)
        return self.centre(x, train).reshape(-1, self.widths[-1])


model = Projector([8, 4])


@partial(jax.jit, static_argnames="train")
def forward(variables, x, *, train):
    return model.apply(variables, x, train, mutable=["stats"])


x = jnp.ones((3, 5))
print(forward(model.init(jax.random.key(0), x, False), x, train=True)[1])
