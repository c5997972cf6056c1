from dataclasses import dataclass

import jax.numpy as jnp

from filters import Filter


@dataclass(frozen=True)
class LocalLevel(Filter):
    process_var: float = 0.1
    sensor_var: float = 1.0

    def update(self, belief, y):
        mean, var = belief
        var = var + self.process_var
        gain = var / (var + self.sensor_var)
        return mean + gain * (y - mean), (1 - gain) * var


readings = jnp.sin(jnp.arange(30.0) / 5)
print(LocalLevel(sensor_var=0.5).run(readings)[-1])
