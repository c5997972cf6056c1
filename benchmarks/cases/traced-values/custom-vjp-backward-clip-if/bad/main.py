import jax
import jax.numpy as jnp

THRESHOLD = 1.0


@jax.custom_vjp
def clip_gradient(x):
    return x


def clip_fwd(x):
    return x, None


def clip_bwd(_, g):
    norm = jnp.linalg.norm(g)
    return (g if norm < THRESHOLD else g * THRESHOLD / norm,)


clip_gradient.defvjp(fwd=clip_fwd, bwd=clip_bwd)


def unrolled_loss(w, h):
    for _ in range(4):
        h = clip_gradient(jnp.tanh(w @ h))
    return h.sum()


print(jax.jit(jax.grad(unrolled_loss))(2 * jnp.eye(3), jnp.ones(3)))
