"""Optax: optimisers, schedules and losses."""
