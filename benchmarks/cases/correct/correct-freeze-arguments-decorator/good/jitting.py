import functools

import jax


def jit_with_statics(*names):
    def decorate(fn):
        compiled = jax.jit(fn, static_argnames=names)

        @functools.wraps(fn)
        def wrapper(*args, **kwargs):
            for name in names:
                if isinstance(kwargs.get(name), list):
                    kwargs[name] = tuple(kwargs[name])
            return compiled(*args, **kwargs)

        return wrapper

    return decorate
