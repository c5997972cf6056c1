import jax
import jax.numpy as jnp
from jax.scipy.special import logsumexp

SOLVER_STATICS = ("n_iters", "return_plan")


def sinkhorn(cost, epsilon, num_iterations=20, return_plan=False):
    def step(potentials, _):
        f, g = potentials
        f = -epsilon * logsumexp((g[None] - cost) / epsilon, axis=1)
        g = -epsilon * logsumexp((f[:, None] - cost) / epsilon, axis=0)
        return (f, g), None

    start = jnp.zeros(cost.shape[0]), jnp.zeros(cost.shape[1])
    (f, g), _ = jax.lax.scan(step, start, length=num_iterations)
    plan = jnp.exp((f[:, None] + g[None] - cost) / epsilon)
    return plan if return_plan else jnp.vdot(plan, cost)


class Matcher:
    def __init__(self, epsilon=0.1, compile=True):
        self.epsilon = epsilon
        self.solve = jax.jit(sinkhorn, static_argnames=SOLVER_STATICS) if compile else sinkhorn

    def distance(self, xs, ys):
        return self.solve((xs[:, None] - ys[None]) ** 2, self.epsilon)


print(Matcher().distance(jnp.arange(4.0), jnp.arange(4.0) + 0.5))
