"""Lineax: linear operators and solves."""
