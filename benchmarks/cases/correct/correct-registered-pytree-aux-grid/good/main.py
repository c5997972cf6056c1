import jax
import jax.numpy as jnp
from jax.tree_util import register_pytree_node_class


@register_pytree_node_class
class Field:
    def __init__(self, values, halo, boundary):
        self.values, self.halo, self.boundary = values, halo, boundary

    def tree_flatten(self):
        return (self.values,), (self.halo, self.boundary)

    @classmethod
    def tree_unflatten(cls, aux, children):
        return cls(*children, *aux)

    def __setitem__(self, index, value):
        self.values = self.values.at[index].set(value)

    def smoothed(self):
        padded = jnp.pad(self.values, self.halo, mode=self.boundary)
        width = 2 * self.halo + 1
        return Field(jnp.convolve(padded, jnp.ones(width) / width, "valid"), self.halo, self.boundary)


@jax.jit
def diffuse(field, source):
    def body(_, field):
        field = field.smoothed()
        field[: field.halo] = source
        return field

    return jax.lax.fori_loop(0, 5, body, field)


print(diffuse(Field(jnp.zeros(10), 2, "edge"), 1.0).values)
