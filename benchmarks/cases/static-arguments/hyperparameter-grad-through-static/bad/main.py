import jax
import jax.numpy as jnp


class Ridge:
    @staticmethod
    @jax.jit(static_argnames=("penalty", "intercept",))
    def fit(x, y, penalty, intercept=False):
        if intercept:
            x, y = x - x.mean(0), y - y.mean()
        return jnp.linalg.solve(x.T @ x + penalty * jnp.eye(x.shape[1]), x.T @ y)


def validation_error(log_penalty, train, held_out):
    weights = Ridge.fit(*train, jnp.exp(log_penalty))
    x, y = held_out
    return jnp.mean((x @ weights - y) ** 2)


x = jax.random.normal(jax.random.key(0), (12, 3))
y = x.sum(1)
log_penalty = 0.0
for _ in range(3):
    log_penalty -= 0.5 * jax.grad(validation_error)(log_penalty, (x[:8], y[:8]), (x[8:], y[8:]))
print(log_penalty)
