import haiku as hk
import jax
import jax.numpy as jnp


@hk.without_apply_rng
@hk.transform_with_state
def network(nodes, adjacency):
    messages = adjacency @ hk.Linear(4)(nodes)
    return hk.Linear(2)(jax.nn.relu(messages))


nodes, adjacency = jnp.ones((5, 3)), jnp.eye(5)
params, state = network.init(jax.random.key(0), nodes, adjacency)
logits, state = network.apply(params, state, nodes, adjacency)
print(logits.shape)
