"""JXS1xx: static and dynamic arguments."""
