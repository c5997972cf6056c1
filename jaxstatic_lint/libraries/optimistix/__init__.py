"""Optimistix: minimisation, root finding and fixed points."""
