"""Scores of a generated table against real ones."""

from jaxgen.evaluation.reference import Evaluation, Reference, evaluate

__all__ = ["Evaluation", "Reference", "evaluate"]
