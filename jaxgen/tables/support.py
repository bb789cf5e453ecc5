"""Fits the continuous fields: a column's scale and, for a target, where its values can lie."""

import numpy as np

from jaxgen.tables.cells import Tally
from jaxgen.tables.fields import Levels, Scaled

MAX_MASSES = 24
_NEIGHBOURS = np.array([-2, -1, 1, 2])


def fit_standard(seen: Tally, step: float = 0.0) -> Scaled:
    """Mean 0 and variance 1. Numbers that come back keep the sign that all seen ones have."""
    if len(seen.numbers) == 1:
        only = float(seen.numbers[0])
        return Scaled(only, abs(only) or 1.0, seen.missing, step=step, lowest=only, highest=only)
    centre = float(seen.shares @ seen.numbers)
    reach = float(np.abs(seen.numbers - centre).max())
    scale = reach * float(np.sqrt(seen.shares @ ((seen.numbers - centre) / reach) ** 2))
    lowest = 0.0 if seen.numbers[0] >= 0 else -np.inf
    return Scaled(centre, scale, seen.missing, step=step, lowest=lowest)


def fit_target(seen: Tally, step: float) -> Scaled | Levels:
    """Levels for a short list of codes; else point masses and a bounded, spaced remainder."""
    is_mass = _point_masses(seen, step)
    few = len(seen.numbers) <= MAX_MASSES and seen.counts.min() >= 3
    gaps = not step or np.ptp(seen.numbers) / step + 1 > 1.5 * len(seen.numbers)
    if len(seen.numbers) == 1 or is_mass.all() or (few and (gaps or len(seen.numbers) == 2)):
        return Levels(seen.numbers, ordered=True, missing=seen.missing)
    shares = seen.shares[~is_mass]
    rest = Tally(seen.numbers[~is_mass], seen.counts[~is_mass], shares / shares.sum(), seen.missing)
    median = rest.quantile(0.5)
    scale = float(rest.shares @ np.abs(rest.numbers - median)) or abs(median) or step or 1.0
    # Measured from zero, small values keep their relative precision in 32 bits.
    centre = 0.0 if abs(median) < 16 * scale else median
    mirrored = Tally(-seen.numbers[::-1], seen.counts[::-1], seen.shares[::-1], seen.missing)
    return Scaled(
        centre,
        scale,
        seen.missing,
        masses=seen.numbers[is_mass],
        step=step,
        lowest=_lowest(seen, is_mass, step),
        highest=-_lowest(mirrored, is_mass[::-1], step),
    )


def _lowest(seen: Tally, is_mass: np.ndarray, step: float) -> float:
    """The least ordinary value: a floor that many rows sit on, else zero, else none."""
    ordinary = int(np.argmin(is_mass))
    least = float(seen.numbers[ordinary])
    crowded = seen.counts >= max(10, 0.01 * seen.counts.sum())
    if crowded[ordinary]:
        return least
    floor = float(seen.numbers[ordinary - 1]) if ordinary and crowded[ordinary - 1] else -np.inf
    floor = max(floor, 0.0) if least >= 0 else floor
    return floor if floor in (least, -np.inf) else floor + (step or 1e-9 * (least - floor))


def _point_masses(seen: Tally, step: float) -> np.ndarray:
    """Numbers that are far more common than the possible values next to them."""
    candidates = np.flatnonzero(seen.counts >= max(3, 0.002 * seen.counts.sum()))
    around = candidates[:, None] + _NEIGHBOURS
    inside = (around >= 0) & (around < len(seen.numbers))
    around = np.clip(around, 0, len(seen.numbers) - 1)
    apart = np.abs(seen.numbers[around] - seen.numbers[candidates, None])
    # The rows for each possible value out to a neighbour; a gap counts as values with no rows.
    density = seen.counts[around] * np.abs(_NEIGHBOURS) * step / np.maximum(apart, step or 1.0)
    expected = np.max(density * inside, axis=1, initial=0.0)
    counts = seen.counts[candidates]
    spikes = candidates[counts > 2.5 * expected + 5 * np.sqrt(expected) + 2]
    is_mass = np.zeros(len(seen.numbers), bool)
    is_mass[spikes[np.argsort(-seen.counts[spikes], kind="stable")[:MAX_MASSES]]] = True
    return is_mass
