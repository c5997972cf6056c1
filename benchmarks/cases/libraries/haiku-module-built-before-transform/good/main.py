import haiku as hk
import jax
import jax.numpy as jnp


class FrostForecaster(hk.Module):
    def __init__(self, width, name=None):
        super().__init__(name=name)
        self.width = width

    def __call__(self, weather):
        return hk.nets.MLP([self.width, 1])(weather)


def build_forecaster(settings):
    return FrostForecaster(settings["width"])


settings = {"width": 8}


@hk.transform
def forward(weather):
    forecaster = build_forecaster(settings)
    return forecaster(weather)


params = forward.init(jax.random.key(0), jnp.ones((2, 4)))
print(forward.apply(params, None, jnp.ones((2, 4))))
