"""Find JAX tracing errors from source alone."""

__version__ = "0.1.0"
