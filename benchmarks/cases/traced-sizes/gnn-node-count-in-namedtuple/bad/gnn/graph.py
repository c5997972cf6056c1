from typing import NamedTuple

import jax


class Graph(NamedTuple):
    nodes: jax.Array
    senders: jax.Array
    receivers: jax.Array
    n_node: int
