import jax
import jax.numpy as jnp
from flax import struct


def static(**kwargs):
    return struct.field(pytree_node=False, **kwargs)


class Buffer(struct.PyTreeNode):
    data: jax.Array
    cursor: int
    batch_size: int = static(default=4)
    overwrite: bool = static(default=True)

    @property
    def capacity(self):
        return self.data.shape[0]

    def add(self, row):
        slot = self.cursor % self.capacity if self.overwrite else self.cursor
        return self.replace(data=self.data.at[slot].set(row), cursor=self.cursor + 1)

    def sample(self, key):
        assert self.batch_size <= self.capacity
        rows = jax.random.randint(key, (self.batch_size,), 0, jnp.minimum(self.cursor, self.capacity))
        return self.data[rows]


@jax.jit
def collect(buffer: Buffer, key, rows):
    buffer, _ = jax.lax.scan(lambda b, row: (b.add(row), None), buffer, rows)
    return buffer.sample(key).reshape(buffer.batch_size, -1)


print(collect(Buffer(jnp.zeros((8, 2)), 0), jax.random.key(0), jnp.ones((5, 2))))
