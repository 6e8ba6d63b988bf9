"""Benchmarks, and the reference implementations that they share with the tests."""
