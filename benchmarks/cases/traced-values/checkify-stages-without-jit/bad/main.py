import jax.numpy as jnp
from jax.experimental import checkify


def dilute(strength, rounds):
    for _ in range(rounds):
        if strength.max() > 1.0:
            strength = strength / 2
    checkify.check(jnp.all(strength > 0), "the sample is gone")
    return jnp.log(strength)


checked = checkify.checkify(dilute, errors=checkify.user_checks)
error, value = checked(jnp.array([8.0, 4.0]), 3)
error.throw()
print(value)
