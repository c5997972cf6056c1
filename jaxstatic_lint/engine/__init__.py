"""The abstract interpreter. It knows Python, and leaves JAX's API to the models."""
