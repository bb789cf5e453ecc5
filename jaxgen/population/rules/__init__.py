"""Statements that no generated row or household may break."""
