"""JXS4xx: Pallas kernels and Refs."""
