"""Flax: linen, NNX, structs and training state."""
