"""`np.finfo` and `np.iinfo` behave as JAX's do."""

from jaxstatic_lint.engine import HANDLERS
from jaxstatic_lint.libraries.jax.number_limits import float_limits, integer_limits

HANDLERS.update({"numpy.finfo": float_limits, "numpy.iinfo": integer_limits})
