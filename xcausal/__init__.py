"""What drives what, where, and with what delay."""

from xcausal import datasets, simulate

__all__ = ["datasets", "simulate"]
