"""JXS5xx: state, and the contracts of libraries."""
