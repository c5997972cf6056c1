"""NumPy and SciPy, and the host's other sources of numbers: `random` and the clock."""
