"""Equinox: modules, layers and filtered transforms."""
