import chex
import jax
import jax.numpy as jnp
from jax.experimental import checkify

history = []


def record(day, infected):
    history.append(float(infected))
    if day % 2 == 0:
        print(f"day {int(day):2d}: {infected:.4f}")


def epidemic(state, beta):
    chex.assert_shape(state, (3,))
    checkify.check(beta > 0, "beta must be positive, got {b}", b=beta)

    def advance(state, day):
        s, i, r = state
        jax.debug.callback(record, day, infected=i)
        return state + jnp.array([-beta * s * i, beta * s * i - 0.1 * i, 0.1 * i]), None

    return jax.lax.scan(advance, state, jnp.arange(4))[0]


error, final = jax.jit(checkify.checkify(epidemic))(jnp.array([0.99, 0.01, 0.0]), 0.4)
error.throw()
jax.effects_barrier()
print(final, max(history))
