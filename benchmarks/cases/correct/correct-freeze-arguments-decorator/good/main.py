import jax.numpy as jnp

from jitting import jit_with_statics


@jit_with_statics("keep", "dims")
def partial_trace(rho, keep, dims):
    rho = rho.reshape(dims + dims)
    remaining = len(dims)
    for site in reversed(range(len(dims))):
        if site not in keep:
            rho = jnp.trace(rho, axis1=site, axis2=site + remaining)
            remaining -= 1
    return rho


print(partial_trace(jnp.eye(12) / 12, keep=[1], dims=[2, 3, 2]))
