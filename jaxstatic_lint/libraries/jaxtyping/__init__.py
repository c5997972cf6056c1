"""jaxtyping, and the runtime checkers that it works with."""
