"""Experiment definitions, the record store, sweeps and statistics."""
