"""Benchmarks of short models, constraints, contributions and label issues."""
