"""Benchmarks that time this library beside the alternatives, in one run."""

BENCHMARKS = ("node", "scale", "graph", "text", "startup")
