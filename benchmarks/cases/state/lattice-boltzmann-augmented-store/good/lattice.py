import jax.numpy as xp

__all__ = ["drive", "equilibrium", "stream"]
VELOCITIES = (0, 1, -1)


def equilibrium(density):
    return xp.outer(xp.array([4, 1, 1]) / 6, density)


def stream(f):
    return xp.stack([xp.roll(f[i], c) for i, c in enumerate(VELOCITIES)])


def drive(f, force):
    f = f.copy()
    f = f.at[1, :].add(force)
    return f
