"""Benchmarks. A package, so that the peers can import their workers from it."""
