"""The mean arrivals in each interval of the week, and how days vary around them.

Inputs are two arrays [days, intervals]: the arrivals, and whether each interval was observed.
"""

from typing import NamedTuple

import numpy as np
from scipy import ndimage, optimize, signal, special

_CLOSED_BELOW = 7.0  # arrivals expected in a stretch that had none; by chance, 1 time in 1,000
_WIDTHS = (0.0, 0.6, 1.0, 1.7, 3.0, 5.0, 9.0, 16.0, 30.0, 1e3)  # of smoothing kernels, in intervals
_PRIORS = (30.0, 1e12, 1000.0, 3.0)  # arrivals' worth of belief that a weekday is like the others
_LIFETIMES = (0.0, 900.0, 3600.0, 14_400.0, np.inf)  # of surges, in seconds; the last lasts all day


class Surges(NamedTuple):
    """The logarithm of the rate's random factor: a sum of independent Gaussian AR(1) terms."""

    variances: np.ndarray
    correlations: np.ndarray  # from one interval to the next; the last term is constant in a day
    day_to_day: float  # the correlation of that last term


def weekly_means(counts: np.ndarray, seen: np.ndarray, weekdays: np.ndarray) -> np.ndarray:
    """[7, intervals]: one daily profile, times as much of each weekday's own as holds up."""
    observed = seen.any(axis=1)
    counts, seen, weekdays = counts[observed], seen[observed], weekdays[observed]
    totals, days = _by_weekday(counts, weekdays), _by_weekday(seen, weekdays)
    open_ = _is_open(totals.sum(axis=0), days.sum(axis=0))
    open_ = open_ & np.array([_is_open(*own) for own in zip(totals, days, strict=True)])
    usual = totals.sum(axis=0) / np.maximum(days.sum(axis=0), 1)
    open_[~totals.any(axis=1) & (days @ usual >= _CLOSED_BELOW / 2)] = False
    seen, days = seen * open_[weekdays], days * open_
    profile = _profile(totals.sum(axis=0), days.sum(axis=0))
    expected = seen * profile

    def held_out_fit(width: float) -> list[tuple[float, float, float]]:
        others = [
            _smooth(_by_weekday(own, weekdays)[weekdays] - own, width) for own in (counts, expected)
        ]
        means = [expected * (others[0] + prior) / (others[1] + prior) for prior in _PRIORS]
        fits = [np.sum(special.xlogy(counts, own) - own).round(6) for own in means]
        return [(fit, width, prior) for fit, prior in zip(fits, _PRIORS, strict=True)]

    tried = [found for width in _WIDTHS[::-1] for found in held_out_fit(width)]
    _, width, prior = max(tried, key=lambda found: found[0])
    ratios = (_smooth(totals, width) + prior) / (_smooth(days * profile, width) + prior)
    means = profile * ratios * open_
    return means * counts.sum() / np.sum(means * days)


def fit_surges(counts: np.ndarray, means: np.ndarray, interval: float) -> Surges:
    """Match the counts' covariances beyond Poisson noise. `means` is 0 where nothing was seen."""
    with np.errstate(divide="ignore"):
        correlations = np.exp(-interval / np.array(_LIFETIMES))
    residuals = np.where(means > 0, counts - means, 0.0)
    products, pairs = _lagged_products(residuals), _lagged_products(means)
    products[0] -= counts.sum()
    usable = pairs > 1e-9 * pairs[0]
    lags = np.flatnonzero(usable)
    relative = np.log1p(np.maximum(products[usable] / pairs[usable], -0.9))
    # Weighted by their pairs, the covariances add up to the variance of a day's total.
    weights = np.sqrt(pairs[usable] * np.where(lags, 2, 1) / pairs[0])
    shapes = correlations ** lags[:, None]
    if len(lags) == 1:  # daily counts: all variation is the day's own
        shapes[:, :-1] = 0
    variances = optimize.nnls(shapes * weights[:, None], relative * weights)[0]

    daily, expected = residuals.sum(axis=1), means.sum(axis=1)
    shared = daily[1:] @ daily[:-1] / max(expected[1:] @ expected[:-1], 1e-12)
    day_to_day = np.log1p(max(shared, 0.0)) / variances[-1] if variances[-1] else 0.0
    return Surges(variances, correlations, float(min(day_to_day, 0.98)))


def factors(surges: Surges, intervals: int, level: float, rng: np.random.Generator) -> np.ndarray:
    """One day's random factors on the rate, of mean 1. `level` is that day's standard normal."""
    logs = np.full(intervals, level * np.sqrt(surges.variances[-1]) - surges.variances.sum() / 2)
    for variance, correlation in zip(surges.variances[:-1], surges.correlations, strict=False):
        shocks = rng.standard_normal(intervals) * np.sqrt(variance)
        shocks[1:] *= np.sqrt(1 - correlation**2)
        logs += signal.lfilter([1], [1, -correlation], shocks)
    return np.exp(logs)


def _by_weekday(values: np.ndarray, weekdays: np.ndarray) -> np.ndarray:
    return (weekdays == np.arange(7)[:, None]) @ values.astype(float)


def _smooth(values: np.ndarray, width: float) -> np.ndarray:
    """Sums of neighbours around the clock, with weight 1 on the value itself."""
    size = values.shape[-1]
    apart = np.minimum(np.arange(size), size - np.arange(size))
    kernel = np.exp(-0.5 * (apart / max(width, 1e-3)) ** 2)
    return np.maximum(np.fft.irfft(np.fft.rfft(values) * np.fft.rfft(kernel), size), 0.0)


def _is_open(totals: np.ndarray, days: np.ndarray) -> np.ndarray:
    """False in each stretch without arrivals that is too long to be chance."""
    if not totals.any():
        return np.full(len(totals), True)
    shift = int(np.argmax(totals > 0))  # so that no stretch wraps around midnight
    rolled, open_ = np.roll(totals, -shift), np.full(len(totals), True)
    for (stretch,) in ndimage.find_objects(ndimage.label(rolled == 0)[0]):
        length = stretch.stop - stretch.start
        reach = np.arange(min(length, len(totals) - length, 12))
        sides = (stretch.start - 1 - reach, stretch.stop + reach)
        nearby = min(rolled.take(side, mode="wrap").sum() for side in sides) / max(len(reach), 1)
        # Smoothing copes with a slow fall to nothing; it is the edges that need to be kept.
        if np.count_nonzero(np.roll(days, -shift)[stretch]) * nearby >= _CLOSED_BELOW:
            open_[stretch] = False
    return np.roll(open_, shift) | (days == 0)


def _profile(totals: np.ndarray, days: np.ndarray) -> np.ndarray:
    """Mean arrivals by time of day, smoothed so as to best predict each arrival from the others."""
    observed, best, best_fit = days > 0, totals, -np.inf
    for width in _WIDTHS:
        near, exposure = _smooth(totals, width), np.maximum(_smooth(days, width), 1e-9)
        left_out = np.maximum(near - 1, 1e-9) / exposure
        fit = totals @ np.log(left_out) - days @ (near / exposure)
        if fit > best_fit:
            best, best_fit = near / exposure, fit
    return best * observed


def _lagged_products(values: np.ndarray) -> np.ndarray:
    """For each lag, the sum over days and intervals of a value times the one that much later."""
    size = values.shape[1]
    power = np.sum(np.abs(np.fft.rfft(values, 2 * size)) ** 2, axis=0)
    return np.fft.irfft(power)[:size]
