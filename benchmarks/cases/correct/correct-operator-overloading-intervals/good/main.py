import jax
import jax.numpy as jnp


class Series:
    """A truncated power series with array coefficients."""

    def __init__(self, *coefficients):
        self.c = coefficients

    def __len__(self):
        return len(self.c)

    def __bool__(self):
        return bool(self.c)

    def __lt__(self, other):
        return len(self) < len(other)

    def __getitem__(self, k):
        return self.c[k] if k < len(self) else 0.0

    def __add__(self, other):
        return Series(*(self[k] + other[k] for k in range(len(max(self, other)))))

    def __rmul__(self, scalar):
        return Series(*(scalar * c for c in self.c))


@jax.jit
def perturbed_energy(coupling, levels):
    total = Series(levels[0]) + Series(0.0, *levels[1:])
    if total and total > Series():
        total = 2.0 * total
    return jnp.polyval(jnp.array(total.c[::-1]), coupling) * jnp.ones(len(total))


print(perturbed_energy(0.1, jnp.arange(1.0, 4.0)))
