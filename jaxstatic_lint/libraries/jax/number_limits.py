"""`jnp.finfo` and `jnp.iinfo` behave as NumPy's do."""

from jaxstatic_lint.engine import HANDLERS
from jaxstatic_lint.libraries.numpy.number_limits import float_limits, integer_limits

HANDLERS.update({"jax.numpy.finfo": float_limits, "jax.numpy.iinfo": integer_limits})
