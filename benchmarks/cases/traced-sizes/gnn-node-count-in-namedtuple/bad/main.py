import jax
import jax.numpy as jnp

from gnn import Graph, message_passing


@jax.jit
def energy(layers, graph):
    for weights in layers:
        graph = message_passing(weights, graph)
    return graph.nodes.sum()


ring = Graph(nodes=jnp.ones((5, 4)), senders=jnp.arange(5), receivers=(jnp.arange(5) + 1) % 5, n_node=5)
print(energy([jnp.eye(4), 0.5 * jnp.eye(4)], ring))
