"""Fields: the ways in which one column's 64-bit numbers become a model's codes and values.

NaN is a missing number. Each field is a dataclass of numbers and arrays, and is saved as those.
"""

import dataclasses
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from jaxgen.layout import UNKNOWN, FieldSpec

Encoded = tuple[np.ndarray, np.ndarray]  # codes, values

_FLOAT32_SAFE = 1e18  # its square is still finite


@dataclass(frozen=True, eq=False)
class Levels:
    """A code for each value that was seen."""

    levels: np.ndarray
    ordered: bool
    missing: bool
    spare: int = 0  # unused codes, so that tables with nearly as many levels share a compilation

    @property
    def spec(self) -> FieldSpec:
        size = len(self.levels) + self.spare + self.missing
        return FieldSpec("ordinal" if self.ordered else "nominal", size, self.missing)

    def encode(self, numbers: np.ndarray) -> Encoded:
        """An unseen value takes the nearest level if there is an order, and is unknown if not."""
        if not len(self.levels):
            return _discrete(self.spec, np.full(len(numbers), UNKNOWN), numbers)
        if self.ordered:
            codes = np.searchsorted(self.levels[:-1] / 2 + self.levels[1:] / 2, numbers)
        else:
            codes = pd.Index(self.levels).get_indexer(numbers)  # -1, its "absent", is UNKNOWN
        return _discrete(self.spec, codes, numbers)

    def encode_bound(self, numbers: np.ndarray) -> Encoded:
        return _discrete(self.spec, np.searchsorted(self.levels, numbers, "right") - 1, numbers)

    def log_unit(self, numbers: np.ndarray, counted: bool) -> np.ndarray:
        return _unless_impossible(numbers, np.isin(numbers, self.levels), 0.0)

    def decode(self, codes: np.ndarray, values: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        return np.append(self.levels, np.nan)[np.minimum(codes, len(self.levels))]


@dataclass(frozen=True, eq=False)
class Bins:
    """Ordered bins. Within its bin, a number is drawn from the column's quantile function."""

    edges: np.ndarray  # the numbers between bins
    shares: np.ndarray  # the cumulative share at each bin's start, then 1
    knot_shares: np.ndarray  # the quantile function, piecewise linear
    knot_numbers: np.ndarray
    missing: bool

    @property
    def spec(self) -> FieldSpec:
        return FieldSpec("ordinal", len(self.edges) + 1 + self.missing, self.missing)

    def encode(self, numbers: np.ndarray) -> Encoded:
        return _discrete(self.spec, np.searchsorted(self.edges, numbers), numbers)

    def decode(self, codes: np.ndarray, values: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        bins = np.minimum(codes, len(self.edges))
        shares = self.shares[bins] + rng.random(codes.shape) * np.diff(self.shares)[bins]
        numbers = np.interp(shares, self.knot_shares, self.knot_numbers)
        return np.where(codes == bins, numbers, np.nan)


@dataclass(frozen=True, eq=False)
class Scaled:
    """(number - centre) / scale, with a code of its own for each point mass."""

    centre: float
    scale: float
    missing: bool
    masses: np.ndarray = dataclasses.field(default_factory=lambda: np.empty(0))
    step: float = 0.0
    lowest: float = -np.inf  # of the ordinary values
    highest: float = np.inf

    @property
    def spec(self) -> FieldSpec:
        return FieldSpec("continuous", 1 + len(self.masses) + self.missing, self.missing)

    def rescale(self, numbers: Any) -> np.ndarray:
        return (numbers - self.centre) / self.scale

    def encode(self, numbers: np.ndarray) -> Encoded:
        codes = np.zeros(len(numbers), np.int32)
        for code, mass in enumerate(self.masses, start=1):
            codes[numbers == mass] = code
        return _continuous(self.spec, codes, self.rescale(numbers))

    def encode_bound(self, numbers: np.ndarray) -> Encoded:
        """Everything up to half a step above a possible value is rounded down to it."""
        if self.step:
            steps = numbers / self.step
            numbers = (np.floor(steps + 1e-9 + 1e-15 * np.abs(steps)) + 0.5) * self.step
        return self.encode(numbers)

    def log_unit(self, numbers: np.ndarray, counted: bool) -> np.ndarray:
        """What turns a model's log-density into the column's units, or into a mass if `counted`."""
        slack = self.step / 2
        possible = (numbers >= self.lowest - slack) & (numbers <= self.highest + slack)
        unit = self.step if counted and self.step else 1.0
        if counted and self.step:
            possible &= np.abs(numbers / unit - np.round(numbers / unit)) < 1e-6
        ordinary = _unless_impossible(numbers, possible, np.log(unit / self.scale))
        return np.where(np.isin(numbers, self.masses), 0.0, ordinary)

    def decode(self, codes: np.ndarray, values: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        numbers = np.clip(
            self.centre + self.scale * values.astype(float), self.lowest, self.highest
        )
        if self.spec.size == 1:
            return numbers
        return np.where(codes == 0, numbers, np.r_[0.0, self.masses, np.nan][codes])


@dataclass(frozen=True, eq=False)
class Normalised:
    """Quantile normalisation: a monotone map under which the column is about standard normal."""

    knot_numbers: np.ndarray
    knot_values: np.ndarray
    missing: bool

    @property
    def spec(self) -> FieldSpec:
        return FieldSpec("continuous", 1 + self.missing, self.missing)

    def encode(self, numbers: np.ndarray) -> Encoded:
        """A repeated number covers a range of values, and takes the middle of it."""
        from_above = np.interp(numbers, self.knot_numbers, self.knot_values)
        from_below = -np.interp(-numbers, -self.knot_numbers[::-1], -self.knot_values[::-1])
        values = np.where(np.isnan(numbers), np.nan, (from_above + from_below) / 2)
        return _continuous(self.spec, np.zeros(len(numbers), np.int32), values)

    def decode(self, codes: np.ndarray, values: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        return np.where(codes == 0, np.interp(values, self.knot_values, self.knot_numbers), np.nan)


Field = Levels | Bins | Scaled | Normalised
_BY_NAME = {kind.__name__: kind for kind in (Levels, Bins, Scaled, Normalised)}


def to_json(field: Field) -> dict[str, Any]:
    entries = {name: np.asarray(value).tolist() for name, value in vars(field).items()}
    return {"type": type(field).__name__, **entries}


def from_json(stored: dict[str, Any]) -> Field:
    entries: dict[str, Any] = {
        name: np.array(value, float) if isinstance(value, list) else value
        for name, value in stored.items()
    }
    return _BY_NAME[entries.pop("type")](**entries)


def _discrete(spec: FieldSpec, codes: np.ndarray, numbers: np.ndarray) -> Encoded:
    absent = np.isnan(numbers)
    levels = max(spec.size - spec.missing, 1)
    spacing = np.sqrt(12) / levels if spec.kind == "ordinal" else 0.0
    values = np.where(absent, 0.0, (codes - (levels - 1) / 2) * spacing)
    return np.where(absent, _missing_code(spec), codes), values


def _continuous(spec: FieldSpec, codes: np.ndarray, values: np.ndarray) -> Encoded:
    absent = np.isnan(values)
    values = np.minimum(np.maximum(values, -_FLOAT32_SAFE), _FLOAT32_SAFE)
    return np.where(absent, _missing_code(spec), codes), np.where(absent, 0.0, values)


def _unless_impossible(numbers: np.ndarray, possible: np.ndarray, value: float) -> np.ndarray:
    return np.where(np.isnan(numbers), np.nan, np.where(possible, value, -np.inf))


def _missing_code(spec: FieldSpec) -> int:
    return spec.size - 1 if spec.missing else UNKNOWN
