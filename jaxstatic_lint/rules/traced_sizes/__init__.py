"""JXS2xx: a tracer decides a size."""
