"""Decides what each column of a table holds."""

from jaxgen.tables.inference.kinds import infer_columns

__all__ = ["infer_columns"]
