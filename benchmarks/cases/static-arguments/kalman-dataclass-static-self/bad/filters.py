import abc
import functools

import jax


class Filter(abc.ABC):
    @abc.abstractmethod
    def update(self, belief, y): ...

    @functools.partial(jax.jit, static_argnums=0)
    def run(self, ys):
        def step(belief, y):
            belief = self.update(belief, y)
            return belief, belief[0]

        return jax.lax.scan(step, (0.0, 1.0), ys)[1]
