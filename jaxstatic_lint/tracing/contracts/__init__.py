"""What transforms demand of their functions and arguments, checked alike for JAX and the frameworks."""
