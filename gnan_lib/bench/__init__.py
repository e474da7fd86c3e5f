"""Benchmarks that time this library beside the alternatives, in one run."""

BENCHMARKS = ("fair", "node", "two_hop", "plus", "scale", "graph", "text", "startup")
