"""What JAX, Pallas, NumPy and the frameworks built on them do to values."""
