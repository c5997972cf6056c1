"""JAX's transforms and array functions."""
