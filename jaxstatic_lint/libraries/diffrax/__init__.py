"""Diffrax: differential equations, whose vector fields are traced."""
