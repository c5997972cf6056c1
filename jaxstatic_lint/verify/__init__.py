"""The runtime verifier. It runs users' code, in child processes; only those import JAX."""
