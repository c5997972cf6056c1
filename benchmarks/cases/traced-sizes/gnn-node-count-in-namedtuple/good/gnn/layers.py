import jax


def message_passing(weights, graph):
    messages = graph.nodes[graph.senders] @ weights
    pooled = jax.ops.segment_sum(messages, graph.receivers, num_segments=len(graph.nodes))
    return graph._replace(nodes=jax.nn.silu(graph.nodes + pooled))
