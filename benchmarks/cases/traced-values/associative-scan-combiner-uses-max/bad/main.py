import jax
import jax.numpy as jnp


def merge(left, right):
    total_left, peak_left = left
    total_right, peak_right = right
    return total_left + total_right, max(peak_left, total_left + peak_right)


@jax.jit
def high_water(inflows):
    _, peaks = jax.lax.associative_scan(merge, (inflows, inflows))
    return peaks


print(high_water(jnp.array([2.0, -1.0, 3.0])))
