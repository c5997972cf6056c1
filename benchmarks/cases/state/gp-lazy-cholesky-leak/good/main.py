import jax
import jax.numpy as jnp
from jax.scipy.linalg import cho_solve


def rbf(a, b):
    return jnp.exp(-0.5 * (a[:, None] - b[None]) ** 2)


class GaussianProcess:
    def __init__(self, x, y, noise=0.1):
        self.x, self.y, self.noise = x, y, noise
        self._chol = None
        self.predict = jax.jit(self._predict)

    @property
    def chol(self):
        if self._chol is None:
            with jax.ensure_compile_time_eval():
                self._chol = jnp.linalg.cholesky(rbf(self.x, self.x) + self.noise * jnp.eye(len(self.x)))
        return self._chol

    def _predict(self, x_new):
        return rbf(x_new, self.x) @ cho_solve((self.chol, True), self.y)

    def log_determinant(self):
        return 2 * jnp.log(jnp.diag(self.chol)).sum()


x = jnp.linspace(0, 3, 6)
gp = GaussianProcess(x, jnp.sin(x))
print(gp.predict(jnp.array([0.5, 1.5])))
print(gp.log_determinant())
