"""How a table looks to a model: a static layout and 32-bit arrays.

A column becomes one or more *fields*. Every field has a code and a value in each row:

| kind       | code                                             | value                    |
|------------|--------------------------------------------------|--------------------------|
| nominal    | which category                                   | 0                        |
| ordinal    | which level or bin, in rising order              | the level, standardised  |
| continuous | 0 for an ordinary value, then its point masses   | the number, rescaled     |

Where a field has missing values, its last code stands for them. UNKNOWN marks a condition that
training never showed, and a target that is yet to be drawn. A model's output is read from the
code, and from the value only where a continuous field has code 0.
"""

from typing import Any, Literal, NamedTuple

UNKNOWN = -1

Array = Any  # NumPy on the host, JAX inside a model
Params = dict[str, Any]  # string-keyed dicts of arrays, nested to any depth


class FieldSpec(NamedTuple):
    kind: Literal["nominal", "ordinal", "continuous"]
    size: int  # the number of codes
    missing: bool = False


class Spec(NamedTuple):
    """All that is fixed when a model is compiled."""

    conditions: tuple[FieldSpec, ...]
    targets: tuple[FieldSpec, ...]
    rows: int  # the length of the training arrays, padding included


class Rows(NamedTuple):
    codes: Array  # int32 [..., fields]
    values: Array  # float32 [..., fields]


class Batch(NamedTuple):
    conditions: Rows
    targets: Rows
    weights: Array  # float32 [rows]: mean 1 over the real rows, 0 on padding
    extra: Any = None  # arrays with a row axis, added by one stage for the next


class Support(NamedTuple):
    """Where each target's values can lie, in the units of `Rows.values`."""

    step: Array  # [targets]: the spacing of possible values, or 0
    lower: Array  # [targets]: -inf where unbounded
    upper: Array
    masses: Array  # [targets, most codes]: the value of each point mass, at its code


class Data(NamedTuple):
    """Shuffled training rows, followed by padding that repeats them with weight 0."""

    train: Batch
    valid: Batch
    rows: Array  # int32: how many rows of `train` are real
    support: Support


def padded_size(size: int, bits: int = 3) -> int:
    """Round up to `bits` significant bits, so that similar sizes share one compiled program."""
    unit = 1 << max(size.bit_length() - bits, 0)
    return -(-size // unit) * unit


def padded_to_power(size: int, least: int) -> int:
    """The next power of two, and at least `least`: coarser still, so even fewer programs."""
    return max(least, padded_size(size, bits=1))


def effective_rows(weights: Array) -> Array:
    """How many rows of equal weight would be as precise (Kish, 1965); 0 if none has weight."""
    return weights.sum() ** 2 / ((weights**2).sum() + 1e-30)
