"""Running Python's syntax on descriptions of values."""
