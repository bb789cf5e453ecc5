"""Scores of a generated table against real ones."""

from jaxgen.evaluation.reference import Reference, evaluate
from jaxgen.evaluation.scores import Evaluation

__all__ = ["Evaluation", "Reference", "evaluate"]
