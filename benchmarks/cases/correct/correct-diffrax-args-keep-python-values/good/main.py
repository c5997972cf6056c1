import diffrax
import jax
import jax.numpy as jnp


def cascade(t, levels, args):
    rate, tanks, outlet = args
    flow = rate * (jnp.sqrt(levels) if outlet == "orifice" else levels)
    return jnp.stack([(flow[i - 1] if i else 0.0) - flow[i] for i in range(tanks)])


@jax.jit
def drain(levels, rate):
    term = diffrax.ODETerm(cascade)
    return diffrax.diffeqsolve(term, diffrax.Euler(), 0.0, 1.0, 0.25, levels, args=(rate, 3, "orifice")).ys


print(drain(jnp.ones(3), 0.2))
