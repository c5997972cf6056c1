"""Pallas: launching kernels, and what their bodies call."""
