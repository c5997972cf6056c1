import diffrax
import jax.numpy as jnp


def outbreak(t, people, args):
    contact, recovery = args
    healthy, ill, _ = people
    infections = contact * healthy * ill
    return jnp.array([-infections, infections - recovery * ill, recovery * ill])


solution = diffrax.diffeqsolve(
    diffrax.ODETerm(outbreak),
    diffrax.Heun(),
    t0=0.0,
    t1=5.0,
    dt0=0.5,
    y0=jnp.array([0.99, 0.01, 0.0]),
    args=(0.6, 0.2),
)
print(solution.ys)
