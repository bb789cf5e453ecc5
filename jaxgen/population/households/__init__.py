"""Households and their members, learned together."""
