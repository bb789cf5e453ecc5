"""Input models and synthetic populations for simulation, learned from a table.

    people = jaxgen.fit(survey, weight="weight")
    people.sample(100_000)

    sales = jaxgen.fit("walmart.csv", target="Weekly_Sales")
    sales.quantile([0.1, 0.5, 0.9], given=weeks)

Names are imported on first use, so that importing the package does not import JAX.
"""

import importlib
from typing import Any

from jaxgen.errors import InputError
from jaxgen.models.table import MODELS
from jaxgen.runtime import keep_programs

__version__ = "0.1.0"

_HOMES = {
    "fit": "jaxgen.api",
    "load": "jaxgen.api",
    "register": "jaxgen.models.registering",
    "evaluate": "jaxgen.evaluation.reference",
    "compare": "jaxgen.assessment.comparison",
    "report": "jaxgen.assessment.reviewing",
    "fit_arrivals": "jaxgen.simulation.arrivals",
    "bootstrap": "jaxgen.simulation.uncertainty",
    "synthesize": "jaxgen.population.totals.synthesis",
    "export": "jaxgen.population.exports.exporting",
    "example": "jaxgen.examples",
}
__all__ = ["MODELS", "InputError", "keep_programs", *_HOMES]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'jaxgen' has no attribute {name!r}")
    return getattr(importlib.import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
