"""One-dimensional finite elements."""
