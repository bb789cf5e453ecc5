"""Inverts the CDF of one truncated mixture of logistics on the host, to about 12 digits.

Newton's method runs on the CDF's logit, which is a straight line for a single logistic.
"""

import math

import numpy as np

_REACH = np.array(2.5)  # that of `nets.logistic.truncated`, in double scales
_HALF, _ONE = np.array(0.5), np.array(1.0)  # NumPy takes longer over a Python float
_CLOSE = 2e-6  # a last step of this size in the logit leaves an error of about its square
_EDGE = 1e-9
_GRID = np.linspace(-16, 16, 33)

Solution = tuple[float, float, float]  # a value, the logit of the CDF there, and its slope


class LogisticSum:
    """The CDF is `base + gains @ tanh(value * rates - offsets)` between the two bounds."""

    def __init__(
        self,
        weights: np.ndarray,
        centres: np.ndarray,
        scales: np.ndarray,
        lower: float,
        upper: float,
    ) -> None:
        self._rates = rates = _HALF / scales
        offsets, end = centres * rates, _ONE
        if lower > -math.inf:
            at_lower = lower * rates
            offsets = np.maximum(offsets, at_lower - _REACH)
        if upper < math.inf:
            at_upper = upper * rates
            offsets = np.minimum(offsets, at_upper + _REACH)
            end = np.tanh(at_upper - offsets)
        start = np.tanh(at_lower - offsets) if lower > -math.inf else np.full(len(rates), -1.0)
        self._offsets, self._gains = offsets, weights / (end - start)
        self._base, self._peaks = -float(self._gains.dot(start)), self._gains * rates
        self._peak = float(self._gains.dot(rates))
        self._middle, self._lower, self._upper = float(weights.dot(centres)), lower, upper

    def cdf(self, values: np.ndarray) -> np.ndarray:
        return np.minimum(np.maximum(self._climb(values)[0], 0.0), 1.0)

    def solve(self, level: float, near: Solution | None = None) -> Solution:
        """The value at which the CDF is `level`, starting from an earlier solution if given."""
        level = min(max(level, _EDGE), 1 - _EDGE)
        goal, low, high, stride = math.log(level / (1 - level)), self._lower, self._upper, 2.0
        start, reached, slope = near or (self._middle, 0.0, 2 * self._peak)
        value = start + (goal - reached) / slope
        rates, offsets, gains, peaks = self._rates, self._offsets, self._gains, self._peaks
        for _ in range(200):
            if not low < value < high:
                stride *= 2
                value = (low + high) / 2
                if not math.isfinite(value):
                    value = min(max(self._middle, low + stride), high - stride)
            climbed = rates * value
            climbed -= offsets
            np.tanh(climbed, climbed)
            share = self._base + float(gains.dot(climbed))
            climbed *= climbed
            density = self._peak - float(peaks.dot(climbed))
            low, high = (value, high) if share < level else (low, value)
            if high - low < 1e-13:
                break
            if 0 < share < 1 and density > 0:
                short, slope = goal - math.log(share / (1 - share)), density / (share * (1 - share))
                step = short / slope
                if abs(short) < _CLOSE and abs(step) < 10 * _CLOSE:
                    return value + step, goal, slope
                # Past this size, steps may swing between two modes or leap from a flat stretch.
                if abs(step) < min(0.75 * (high - low), 8 * stride):
                    value += step
        return value, goal, 1.0

    def solve_all(self, levels: np.ndarray) -> np.ndarray:
        """`solve` for many levels: a few steps for all at once, then singly for any left over."""
        levels = np.clip(levels, _EDGE, 1 - _EDGE)
        grid = np.sort((self._offsets + _GRID[:, None] / 2) / self._rates, axis=None)
        grid = np.unique(np.clip(grid, self._lower, self._upper))
        values, goals = np.interp(levels, self.cdf(grid), grid), np.log(levels / (1 - levels))
        left = np.arange(len(levels))
        with np.errstate(all="ignore"):
            for _ in range(6):
                share, density = self._climb(values[left])
                short = goals[left] - np.log(share / (1 - share))
                step = short * share * (1 - share) / density
                values[left] += step
                left = left[~((np.abs(short) < _CLOSE) & (np.abs(step) < 10 * _CLOSE))]
        values[left] = [self.solve(level)[0] for level in levels[left].tolist()]
        return values

    def _climb(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        climbed = values[:, None] * self._rates
        climbed -= self._offsets
        share = self._base + np.tanh(climbed, out=climbed) @ self._gains
        return share, self._peak - np.square(climbed, out=climbed) @ self._peaks
