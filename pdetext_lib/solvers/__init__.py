"""Numerical schemes. Each takes a batch of problems, on a CPU or a GPU."""
