"""Judges models on held-out rows: one in a report, or several in a ranking."""
