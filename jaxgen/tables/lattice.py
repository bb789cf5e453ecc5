"""The step that all values of a column are multiples of, and rounding to it."""

import math
from decimal import Decimal

import numpy as np

EXACT_INTEGERS = 2**53
_PROBES = 256  # values tried first, so that a wrong step is dropped without a pass over them all


def find_step(values: np.ndarray) -> float:
    """The greatest common divisor of distinct finite values, or 0.0 if they lie on no lattice.

    Floats may miss the lattice by their rounding error, so the step follows a change of unit.
    """
    sizes = np.abs(values[values != 0].astype(np.float64))
    if not sizes.size:
        return 1.0
    if values.dtype.kind != "f":
        return float(np.gcd.reduce(values))
    single = values.dtype.itemsize < 8
    largest = float(sizes.max())
    # Doubles often come from arithmetic, whose error is relative to the largest operand.
    slack = sizes * 2.0**-23 if single else np.full(sizes.size, largest * 2.0**-50)
    step = _decimal_step(sizes, slack, digits=6 if single else 13)
    if not step and are_whole(sizes):
        return float(np.gcd.reduce(sizes.astype(np.int64)))
    return step or (0.0 if single else _other_step(sizes, slack))


def are_whole(values: np.ndarray) -> bool:
    return bool(((values == np.rint(values)) & (np.abs(values) <= EXACT_INTEGERS)).all())


def round_to_step(numbers: np.ndarray, step: float) -> np.ndarray:
    """The nearest multiples of `step`, with clean decimals: 0.3, not 3 * 0.1."""
    if not step:
        return numbers
    multiples = np.rint(numbers / step) + 0.0  # adding zero turns -0.0 into 0.0
    numerator, denominator = Decimal(repr(step)).as_integer_ratio()
    if denominator < EXACT_INTEGERS // 100:
        return multiples * float(numerator) / denominator
    if math.isclose(1 / step, round(1 / step, 0), rel_tol=1e-14):
        return multiples / round(1 / step, 0)
    return multiples * step


def _decimal_step(sizes: np.ndarray, slack: np.ndarray, digits: int) -> float:
    top = math.floor(math.log10(sizes.max()))
    for exponent in range(top, max(top - digits, -300), -1):
        unit = float(f"1e{exponent}")
        if _fits(sizes, slack, unit):
            return float(f"{np.gcd.reduce(np.rint(sizes / unit).astype(np.int64))}e{exponent}")
    return 0.0


def _other_step(sizes: np.ndarray, slack: np.ndarray) -> float:
    """A step that is no short decimal, such as a minute counted in hours."""
    gaps = np.diff(np.sort(sizes), prepend=0.0)
    gap, largest = gaps[gaps > slack].min(), sizes.max()
    for parts in range(1, 61):
        if largest / gap * parts > 1e7:
            break
        step = float(largest / round(largest / gap * parts))
        if _fits(sizes, slack, step):
            return step
    return 0.0


def _fits(sizes: np.ndarray, slack: np.ndarray, step: float) -> bool:
    return all(
        (np.abs(sizes[part] - np.rint(sizes[part] / step) * step) <= slack[part]).all()
        for part in (slice(_PROBES), slice(_PROBES, None))
    )
