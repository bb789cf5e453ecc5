"""Scores as jnp kernels: arrays in, arrays out."""
