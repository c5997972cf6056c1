import jax

_key = jax.random.key(0)


def next_key():
    global _key
    _key, fresh = jax.random.split(_key)
    return fresh
