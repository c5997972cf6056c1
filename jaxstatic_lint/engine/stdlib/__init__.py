"""Models of the built-in functions and the standard library."""
