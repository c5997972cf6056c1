"""Finds what each release of JAX removed, by installing the releases and looking."""
