import jax
import jax.numpy as jnp
import numpy as np
from jax.experimental import io_callback

ALARMS = []


def note(*, hour, level):
    if level > 2.0:
        ALARMS.append(f"hour {int(hour)}: {float(level):.1f} m")


def gates_to_open(level):
    return np.int32(len([mark for mark in (1.0, 2.0, 3.0) if level > mark]))


def tick(level, inputs):
    hour, rain = inputs
    level = level + rain
    jax.debug.callback(note, hour=hour, level=level)
    gates = io_callback(gates_to_open, jax.ShapeDtypeStruct((), jnp.int32), level=level, ordered=True)
    return level - 0.2 * gates, gates


_, gates = jax.lax.scan(tick, jnp.float32(1.0), (jnp.arange(3), jnp.array([0.5, 1.5, 0.1])))
jax.effects_barrier()
print(gates, ALARMS)
