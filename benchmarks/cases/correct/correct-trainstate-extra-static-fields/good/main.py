import flax
import flax.linen as nn
import jax
import jax.numpy as jnp
import optax
from flax.training import train_state


class State(train_state.TrainState):
    options: flax.core.FrozenDict = flax.struct.field(pytree_node=False)


def _step(state, x, labels):
    targets = jax.nn.one_hot(labels, state.options["classes"])
    if (alpha := state.options.get("smoothing", 0.0)) > 0:
        targets = optax.smooth_labels(targets, alpha)

    def loss(params):
        return optax.softmax_cross_entropy(state.apply_fn({"params": params}, x), targets).mean()

    return state.apply_gradients(grads=jax.grad(loss)(state.params))


step = jax.jit(_step, donate_argnames="state")
head, x = nn.Dense(3), jnp.ones((4, 2))
state = State.create(
    apply_fn=head.apply,
    params=head.init(jax.random.key(0), x)["params"],
    tx=optax.adamw(1e-3),
    options=flax.core.freeze({"classes": 3, "smoothing": 0.1}),
)
while state.step < 2:
    state = step(state, x, jnp.arange(4) % 3)
print(int(state.step))
