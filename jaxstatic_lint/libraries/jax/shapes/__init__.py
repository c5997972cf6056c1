"""A rule for the shape and dtype of each family of array functions. NumPy shares those of `jax.numpy`."""
