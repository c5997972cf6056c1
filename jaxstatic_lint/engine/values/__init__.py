"""Descriptions of Python's values, and the heap and paths on which they live."""
