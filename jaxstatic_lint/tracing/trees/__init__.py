"""Pytrees: taking values apart and rebuilding them as JAX does."""
