"""linen and NNX re-export JAX's activation functions."""

from __future__ import annotations

from jaxstatic_lint.tracing.registry import ALIASES
from jaxstatic_lint.tracing.table import FUNCTIONS

ALIASES.update(
    (name.replace("jax.nn", module), name)
    for name in FUNCTIONS
    if name.startswith("jax.nn.") and name.count(".") == 2
    for module in ("flax.linen", "flax.nnx")
)
