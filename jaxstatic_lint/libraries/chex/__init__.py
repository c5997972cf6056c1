"""Chex: dataclasses, and ways to switch tracing off in tests."""
