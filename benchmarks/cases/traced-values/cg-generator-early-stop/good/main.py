from itertools import islice

import jax
import jax.numpy as jnp


def conjugate_gradient(matvec, b):
    x, r, p = jnp.zeros_like(b), b, b
    while True:
        ap = matvec(p)
        alpha = (r @ r) / (p @ ap + 1e-20)
        x, r_next = x + alpha * p, r - alpha * ap
        p, r = r_next + (r_next @ r_next) / (r @ r + 1e-20) * p, r_next
        yield x, r


@jax.jit
def natural_gradient(fisher, gradient):
    for x, r in islice(conjugate_gradient(lambda v: fisher @ v, gradient), 5):
        error = jnp.linalg.norm(r)
    return x, error


print(natural_gradient(jnp.diag(jnp.arange(1.0, 4.0)), jnp.ones(3)))
