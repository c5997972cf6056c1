import jax


def message_passing(weights, graph):
    messages = graph.nodes[graph.senders] @ weights
    pooled = jax.ops.segment_sum(messages, graph.receivers, num_segments=graph.n_node)
    return graph._replace(nodes=jax.nn.silu(graph.nodes + pooled))
