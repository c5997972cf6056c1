"""Measures what JAX, NumPy and SciPy do with tracers. See docs/api-table.md."""
