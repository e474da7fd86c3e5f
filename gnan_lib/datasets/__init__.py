"""Loaders, pinned downloads, fingerprints and generated graphs."""
