"""Tests whether rows could have come from an input model."""

from collections.abc import Hashable
from typing import Any, NamedTuple

import numpy as np
from scipy import stats

from jaxgen.errors import InputError
from jaxgen.fitted.input_model import InputModel
from jaxgen.layout import effective_rows
from jaxgen.simulation.calibration import pit_by_target
from jaxgen.tables.files import Source
from jaxgen.tables.weights import weights_in

SIGNIFICANCE = 0.01
TOLERANCE = 0.04  # no model is exact: probabilities may be off by this much in each tail


class _Finding(NamedTuple):
    p_value: float
    distance: float
    complaint: str


def fit_check(
    model: InputModel, rows: Source, *, weight: Hashable | None = None, seed: int = 0
) -> dict[str, Any]:
    """Test whether `rows` could have come from the model.

    Kolmogorov-Smirnov tests ask whether the rows' randomised PIT is further than `TOLERANCE` from
    uniform, in its level or in its spread. The result has `p_value`, `fits` (p is at least
    `SIGNIFICANCE`), `distance` (the error in probability behind it) and a `verdict` in words.
    """
    read = model.read_rows(rows, with_targets=True, unseen="missing")
    weights = weights_in(read.frame, weight)
    findings = []
    for name, pit in pit_by_target(model, read, seed).items():
        usable = ~np.isnan(pit) & (weights > 0)
        if not usable.any():
            raise InputError(f"No row has a value of {name!r} to check.")
        findings += _findings(name, pit[usable], weights[usable], model.rows)
    worst = min(findings, key=lambda finding: (finding.p_value, -finding.distance))
    p_value = min(len(findings) * worst.p_value, 1.0)
    fits = p_value >= SIGNIFICANCE
    verdict = (
        f"These {len(weights):,} rows show no clear departure from the model."
        if fits
        else f"These rows do not fit the model: {worst.complaint}. If they are newer, refit."
    )
    return {"p_value": p_value, "fits": fits, "distance": worst.distance, "verdict": verdict}


def _findings(name: Hashable, pit: np.ndarray, weights: np.ndarray, trained: int) -> list[_Finding]:
    # The model came from a finite sample too, as in a two-sample test.
    size = 1 / (1 / effective_rows(weights) + 1 / trained)
    tests = [
        (pit, TOLERANCE, ("lower", "higher")),
        (np.abs(2 * pit - 1), 2 * TOLERANCE, ("less spread out", "more spread out")),
    ]
    findings = []
    for values, tolerance, words in tests:
        too_low, too_high = _distances(values, weights)
        distance = max(too_low, too_high)
        findings.append(
            _Finding(
                float(stats.kstwobign.sf(np.sqrt(size) * max(distance - tolerance, 0.0))),
                distance,
                f"{name} is {words[too_high > too_low]} than predicted, "
                f"so that probabilities are off by up to {distance:.2f}",
            )
        )
    return findings


def _distances(values: np.ndarray, weights: np.ndarray) -> tuple[float, float]:
    """How far the values' distribution function goes above the uniform one, and how far below."""
    order = np.argsort(values)
    shares = weights[order] / weights.sum()
    excess = np.cumsum(shares) - values[order]
    return float(excess.max()), float((shares - excess).max())
