"""JAX's ideas, which every library's model shares: arrays, tracers, pytrees, boundaries and events."""
