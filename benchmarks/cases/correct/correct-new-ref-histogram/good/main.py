import jax
import jax.numpy as jnp


class Tally:
    def __init__(self, bins):
        self.counts = jax.new_ref(jnp.zeros(bins))

    def hit(self, index, weight):
        self.counts[index] += weight


def clear_overflow(counts):
    counts[-1] = 0.0


@jax.jit
def deposit(depths, energies):
    tally = Tally(6)

    def body(i, _):
        tally.hit(jnp.minimum(depths[i].astype(int), 5), energies[i])

    jax.lax.fori_loop(0, depths.size, body, None)
    clear_overflow(tally.counts)
    return tally.counts[...]


print(deposit(jnp.array([0.2, 1.5, 1.7, 9.0]), jnp.ones(4)))
