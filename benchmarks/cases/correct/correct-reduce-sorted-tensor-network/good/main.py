import collections
import functools
import operator

import jax
import jax.numpy as jnp


@jax.jit
def contract(sites):
    present = list(filter(lambda t: t is not None, sites))
    smallest = min(present, key=operator.attrgetter("size"))
    ranked = sorted(enumerate(present), key=lambda item: (item[1].shape, item[0]))
    bonds = collections.Counter(d for t in present for d in t.shape)
    queue = collections.deque(present)
    while len(queue) > 1:
        queue.appendleft(queue.popleft() @ queue.popleft())
    if all(t.ndim == 2 for t in present) and any(map(len, present)):
        width = functools.reduce(operator.mul, smallest.shape, 1)
        return queue.pop(), smallest.reshape(width), jnp.zeros(bonds.most_common(1)[0][0]), ranked[0][1]
    raise ValueError("expected matrices")


print(contract([jnp.ones((2, 3)), None, jnp.ones((3, 3)), jnp.ones((3, 1))]))
