import jax
import jax.numpy as jnp


class Scene:
    max_bounces = 3

    def trace(self, origin, direction, depth=0):
        distance = jnp.abs((1.0 - jnp.abs(origin[1])) / direction[1]) + 1.0
        return self.shade(origin + distance * direction, direction, depth)

    def shade(self, point, direction, depth):
        glow = jnp.exp(-point @ point)
        mirrored = direction * jnp.array([1.0, -1.0])
        return glow + (0.5 * self.trace(point, mirrored, depth + 1) if depth < self.max_bounces else 0.0)


@jax.jit
def pixel(angle):
    return Scene().trace(jnp.zeros(2), jnp.array([jnp.cos(angle), jnp.sin(angle)]))


print(pixel(0.8))
