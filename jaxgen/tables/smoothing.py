"""Reweights a survey so that the margins of its long ordered columns lose their sampling noise.

An age pyramid is smooth, and a sample's is ragged. The square roots of the counts have a known
noise, so an empirical Bayes filter can tell how much of each wave in them is real. As weights, the
result also corrects every column that depends on the smoothed one.
"""

from collections.abc import Sequence

import numpy as np

from jaxgen.tables.fields import Field, Levels

_FEWEST_LEVELS, _MOST_LEVELS = 17, 1024
# Beside noise. A rougher margin has heaps, such as 52 weeks worked; a smoother one is no sample's.
_LEAST_ROUGH, _MOST_ROUGH = 0.5, 2.5
_CLEAR = 3.0  # standard errors past which a wave or a level is kept, whatever the others show
_MOST_CHANGE = 2.0  # of a level's weight


def smoothed_weights(fields: Sequence[Field], codes: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Unequal weights are kept: a survey's own have mostly been fitted to known margins."""
    if np.ptp(weights[weights > 0]):
        return weights
    for field, own in zip(fields, codes.T, strict=True):
        levels = len(field.levels) if isinstance(field, Levels) and field.ordered else 0
        if _FEWEST_LEVELS <= levels <= _MOST_LEVELS:
            counts = np.bincount(own, weights, levels)[:levels]
            ratios = np.ones(field.spec.size, weights.dtype)
            ratios[:levels] = _ratios(counts)
            weights = weights * ratios[own]
    return weights


def _ratios(counts: np.ndarray) -> np.ndarray:
    """By which to multiply the counts; their total stays."""
    roots = 2 * np.sqrt(counts + 3 / 8)  # their noise has variance 1 (Anscombe, 1948)
    smooth = np.maximum((roots - _noise(roots)) ** 2 / 4 - 3 / 8, 0.0)
    ratios = np.clip((smooth + 1e-9) / (counts + 1e-9), 1 / _MOST_CHANGE, _MOST_CHANGE)
    return ratios * counts.sum() / max(ratios @ counts, 1e-9)


def _noise(roots: np.ndarray) -> np.ndarray:
    levels, frequency = len(roots), np.arange(1, len(roots))
    cosines = np.cos(np.pi * np.outer(frequency, np.arange(levels) + 0.5) / levels)
    cosines *= np.sqrt(2 / levels)
    waves = cosines @ roots
    roughness = np.mean(waves[3 * frequency > levels] ** 2)
    if not _LEAST_ROUGH < roughness < _MOST_ROUGH:
        return np.zeros(levels)
    # The true waves' variance falls with the cube of their frequency, from an unknown size.
    variances = np.exp(np.arange(-2, 17))[:, None] / frequency**3 + max(roughness, 1.0)
    misfits = np.sum(np.log(variances) + waves**2 / variances, axis=1)
    shares = np.average(1 / variances, axis=0, weights=np.exp((misfits.min() - misfits) / 2))
    noise = (waves * shares * _doubt(waves)) @ cosines
    return noise * _doubt(noise)


def _doubt(deviations: np.ndarray) -> np.ndarray:
    """1 for what may be noise, falling to 0 for what is clearly more."""
    return (_CLEAR / np.maximum(np.abs(deviations), _CLEAR)) ** 4
