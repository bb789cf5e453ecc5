"""Whole populations: households, rules, control totals and exports."""
