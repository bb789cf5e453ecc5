"""Stages, the one training loop, and replication over seeds and devices."""
