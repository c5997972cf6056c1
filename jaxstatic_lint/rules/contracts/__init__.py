"""JXS7xx: the contracts of transforms."""
