"""JXS6xx: code that runs, but is wrong or slow."""
