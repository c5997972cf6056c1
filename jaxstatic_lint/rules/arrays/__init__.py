"""JXS8xx: shapes, dtypes and JAX's API."""
