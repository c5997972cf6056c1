"""Seeded programs (transform x way of carrying the value x use), labelled by running them on JAX."""
