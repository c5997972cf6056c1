"""Measurements of accuracy and speed. Run each from the repository's root: see README.md."""
