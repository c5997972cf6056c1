import os

import jax
import jax.numpy as jnp

DEBUG = os.environ.get("BELLMAN_DEBUG", "0") == "1"


def make_backup(discount, debug=DEBUG):
    def backup(values, rewards, transitions):
        updated = jnp.max(rewards + discount * transitions @ values, axis=0)
        if debug and jnp.isnan(updated).any():
            raise FloatingPointError("values diverged")
        return updated

    return backup if debug else jax.jit(backup)


def first_stable(backup, values, *model):
    def report(i, values):
        print(f"sweep {int(i)}: {float(values.max()):.2f}")
        return backup(values, *model)

    with jax.disable_jit():
        return jax.lax.fori_loop(0, 3, report, values)


model = jnp.ones((2, 3)), jnp.full((2, 3, 3), 1 / 3)
print(make_backup(0.9)(jnp.zeros(3), *model))
print(first_stable(make_backup(0.9, debug=True), jnp.zeros(3), *model))
