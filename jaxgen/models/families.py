"""Fits SciPy's distribution families by weighted maximum likelihood, and chooses one by AICc.

A rounded value stands for the interval that rounds to it, so count and continuous families are
compared on the same probabilities. Exact zeros get a probability of their own beside a continuous
family, since none of those can give them.
"""

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import numpy as np
from scipy import optimize, special, stats

_MOST_POINTS = 512
_MOST_COUNT_SPREAD = 50  # in steps; beyond it a count family is no different from a continuous one
_MOST_NEGATIVE = 0.005  # the probability below zero that a fit to non-negative data may have


class Sample(NamedTuple):
    values: np.ndarray  # rising
    weights: np.ndarray  # they add up to the effective number of rows

    def mean(self, values: np.ndarray | None = None) -> float:
        return float(np.average(self.values if values is None else values, weights=self.weights))

    def spread(self, values: np.ndarray | None = None) -> float:
        values = self.values if values is None else values
        return float(np.sqrt(self.mean((values - self.mean(values)) ** 2))) or 1e-6


class Choice(NamedTuple):
    """`getattr(scipy.stats, family)(*arguments)`. A count family counts steps."""

    family: str
    arguments: tuple[float, ...]  # shapes, then loc and scale for a continuous family
    zeros: float = 0.0  # the probability of an exact zero, beside the family

    def frozen(self) -> Any:
        return getattr(stats, self.family)(*self.arguments)


# The first guess at the shape and scale of a positive family.
_POSITIVE: dict[str, Callable[[Sample], tuple[float, float]]] = {
    "gamma": lambda s: ((s.mean() / s.spread()) ** 2, s.spread() ** 2 / s.mean()),
    "lognorm": lambda s: (s.spread(np.log(s.values)), np.exp(s.mean(np.log(s.values)))),
    "weibull_min": lambda s: (1.28 / s.spread(np.log(s.values)), s.mean()),
    "fisk": lambda s: (1.81 / s.spread(np.log(s.values)), np.exp(s.mean(np.log(s.values)))),
    "invgamma": lambda s: (2 + (r := (s.mean() / s.spread()) ** 2), s.mean() * (1 + r)),
    "lomax": lambda s: (3.0, 2 * s.mean()),
}
_SHIFTED = ("gamma", "lognorm", "weibull_min")  # also tried with an origin below the least value
_SIGNED = ("norm", "logistic", "gumbel_r", "t")
COUNTS = ("poisson", "geom", "nbinom", "binom")
FAMILIES = (*_SIGNED, "uniform", "triang", "expon", *_POSITIVE, *COUNTS)


def choose(
    values: np.ndarray, weights: np.ndarray, step: float, nonnegative: bool, names: Iterable[str]
) -> Choice | None:
    """The best of the named families, or None if none suits. `step` is 0 for unrounded values."""
    sample = _tally(values, weights * weights.sum() / np.sum(weights**2))
    positive = sample.values > 0 if nonnegative else np.full(len(sample.values), True)
    rest = _thinned(Sample(sample.values[positive], sample.weights[positive]))
    rows, zeros = sample.weights.sum(), sample.weights[~positive].sum()
    hurdle = special.xlogy(zeros, zeros / rows) + special.xlogy(rows - zeros, 1 - zeros / rows)
    scored = []
    with np.errstate(all="ignore"):
        for name in names:
            if name not in COUNTS:
                for arguments, free in _continuous_fits(name, rest, step, nonnegative):
                    fit = _interval_fit(name, arguments, rest, step, nonnegative)
                    fit += hurdle
                    choice = Choice(name, arguments, zeros / rows)
                    scored.append((_aicc(fit, free + bool(zeros), rows), choice))
            elif nonnegative and step and sample.spread() < _MOST_COUNT_SPREAD * step:
                counts = sample._replace(values=np.round(sample.values / step))
                arguments, free = _count_fit(name, counts)
                fit = counts.weights @ getattr(stats, name).logpmf(counts.values, *arguments)
                scored.append((_aicc(fit, free, rows), Choice(name, arguments)))
    usable = [item for item in scored if np.isfinite(item[0])]
    return min(usable, key=lambda item: item[0])[1] if usable else None


def _aicc(log_likelihood: float, free: int, rows: float) -> float:
    return -2 * log_likelihood + 2 * free + 2 * free * (free + 1) / max(rows - free - 1, 0.1)


def _tally(values: np.ndarray, weights: np.ndarray) -> Sample:
    distinct, index = np.unique(values, return_inverse=True)
    return Sample(distinct, np.bincount(index, weights))


def _thinned(sample: Sample) -> Sample:
    """Neighbours merged into their mean, ever fewer of them towards the tails."""
    if len(sample.values) <= _MOST_POINTS:
        return sample
    levels = (np.cumsum(sample.weights) - sample.weights / 2) / sample.weights.sum()
    scores = stats.norm.ppf(np.clip(levels, 1e-12, 1 - 1e-12))
    groups = np.floor((scores - scores[0]) / np.ptp(scores) * _MOST_POINTS)
    index = np.unique(groups, return_inverse=True)[1]
    weights = np.bincount(index, sample.weights)
    return Sample(np.bincount(index, sample.weights * sample.values) / weights, weights)


def _continuous_fits(
    name: str, sample: Sample, step: float, nonnegative: bool
) -> list[tuple[tuple[float, ...], int]]:
    """The arguments of each way to fit the family, with the number that were free."""
    mean, spread = sample.mean(), max(sample.spread(), step / 4)
    least, most = sample.values[[0, -1]]
    # The next value falls outside the range seen by about one spacing.
    gap = max((most - least) / max(sample.weights.sum() - 1, 1), step / 2, 1e-6)
    start = max(least - gap, 0.0) if nonnegative else least - gap
    log_density = getattr(stats, name).logpdf

    def best(arguments: Callable[[np.ndarray], tuple], free: int) -> tuple[tuple, int]:
        return _maximise(log_density, arguments, free, sample), free

    if name == "norm":
        return [((mean, spread), 2)]
    if name in _SIGNED:
        shapes = int(name == "t")  # its degrees of freedom stay above 2, for a finite variance

        def located(x: np.ndarray) -> tuple:
            return *(2 + 4 * np.exp(x[2:])), mean + spread * x[0], spread * np.exp(x[1])

        return [best(located, 2 + shapes)]
    if name == "uniform":
        return [((start, most + gap - start), 2)]
    if name == "triang":
        width = most + 2 * gap - start
        return [(best(lambda x: (1 / (1 + np.exp(-x[0])), start, width), 1)[0], 3)]
    if name == "expon":
        origin = least - max((mean - least) / sample.weights.sum(), step / 2, 1e-6)
        return [((0.0, mean), 1)] * nonnegative + [((origin, mean - origin), 2)]
    fits = []
    if nonnegative and mean < 1000 * spread:  # further from zero, SciPy's densities lose all digits
        shape, scale = _POSITIVE[name](sample)
        fits.append(best(lambda x: (shape * np.exp(x[0]), 0.0, scale * np.exp(x[1])), 2))
    if name in _SHIFTED:
        near = (mean - least) / sample.weights.sum() + step / 2 + 1e-6

        def shifted(x: np.ndarray) -> tuple:
            # The likelihood has no bound as the origin nears the least value, so it keeps away.
            origin = least - near - 0.2 * (mean - least) * np.exp(min(x[2], 4.0))
            shape, scale = _POSITIVE[name](sample._replace(values=sample.values - origin))
            return shape * np.exp(x[0]), origin, scale * np.exp(x[1])

        fits.append(best(shifted, 3))
    return fits


def _count_fit(name: str, counts: Sample) -> tuple[tuple[float, ...], int]:
    mean, variance = counts.mean(), counts.spread() ** 2
    if name == "poisson":
        return (mean,), 1
    if name == "geom":
        first = min(counts.values[0], 1)  # the number of failures, or of trials
        return (1 / (mean + 1 - first), first - 1), 1
    if name == "binom":
        trials = max(round(mean**2 / max(mean - variance, 0.01 * mean)), counts.values[-1])
        return (trials, mean / trials), 2
    size = mean**2 / max(variance - mean, 0.01 * mean)

    def arguments(x: np.ndarray) -> tuple[float, float]:
        return (own := size * np.exp(min(x[0], 5.0))), own / (own + mean)

    return _maximise(stats.nbinom.logpmf, arguments, 1, counts), 2


def _maximise(
    log_density: Callable[..., np.ndarray],
    arguments: Callable[[np.ndarray], tuple],
    free: int,
    sample: Sample,
) -> tuple[float, ...]:
    """The best `arguments(x)`, where x = 0 is the first guess."""

    def loss(x: np.ndarray) -> float:
        value = -sample.weights @ log_density(sample.values, *arguments(x))
        return value if np.isfinite(value) else 1e300

    simplex = np.vstack([np.zeros(free), 0.2 * np.eye(free)])
    options = {"initial_simplex": simplex, "xatol": 0.02, "fatol": 0.02, "maxfev": 80 * free}
    found = optimize.minimize(loss, np.zeros(free), method="Nelder-Mead", options=options)
    return tuple(map(float, arguments(found.x)))


def _interval_fit(
    name: str, arguments: tuple[float, ...], sample: Sample, step: float, nonnegative: bool
) -> float:
    """The log-likelihood of the intervals that round to the values."""
    family = getattr(stats, name)
    if nonnegative and family.cdf(0.0, *arguments) > _MOST_NEGATIVE:
        return -np.inf
    narrow = family.logpdf(sample.values, *arguments) + np.log(step or 1.0)
    below, above = family.cdf(np.add.outer([-step / 2, step / 2], sample.values), *arguments)
    if nonnegative:  # what would be rounded to zero is drawn as one step
        below = np.where(sample.values < 1.5 * step, 0.0, below)
    return float(sample.weights @ np.where(above - below > 1e-9, np.log(above - below), narrow))
