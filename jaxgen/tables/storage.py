"""How a column was held in pandas, so that generated values can be held the same way."""

import datetime as dt
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from jaxgen.errors import InputError


@dataclass(frozen=True)
class Storage:
    """A dtype by name. For a pandas categorical it is that of `categories`, which has them all."""

    dtype: str = "object"
    categories: tuple[Any, ...] | None = None
    ordered: bool = False

    @classmethod
    def of(cls, dtype: Any, *, categories: bool = False) -> "Storage":
        if not isinstance(dtype, pd.CategoricalDtype):
            return cls(_dtype_name(dtype))
        name = _dtype_name(dtype.categories.dtype)
        if not categories:
            return cls(name)
        return cls(name, tuple(plain_values(dtype.categories)), bool(dtype.ordered))

    def take(self, labels: tuple[Any, ...], codes: np.ndarray) -> pd.Series:
        """The labels at `codes`, missing at -1."""
        if self.categories is None:
            values = self.hold(_objects(labels), gaps=bool((codes < 0).any())).array
        else:
            categories = pd.Index(self.hold(_objects(self.categories)))
            known = {label: code for code, label in enumerate(self.categories)}
            positions = [known[label] for label in labels]
            values = pd.Categorical.from_codes(positions, categories, ordered=self.ordered)
        dtype = object if self.dtype == "object" and self.categories is None else None
        return pd.Series(values.take(codes, allow_fill=True), dtype=dtype, copy=False)

    def hold(self, values: Any, *, gaps: bool = False) -> pd.Series:
        """`values` in this dtype, or in its nullable twin if it must hold gaps and cannot."""
        dtype = pd.api.types.pandas_dtype(self.dtype)
        if gaps and isinstance(dtype, np.dtype) and dtype.kind in "iub":
            dtype = pd.array(np.zeros(0, dtype)).dtype
        untouched = object if getattr(values, "dtype", None) == np.dtype(object) else None
        return pd.Series(values, dtype=untouched, copy=False).astype(dtype)


def numpy_dtype(dtype: Any) -> np.dtype:
    """The NumPy dtype behind a nullable, Arrow or zoned one; object if there is none."""
    dtype = pd.api.types.pandas_dtype(dtype)
    if isinstance(dtype, pd.DatetimeTZDtype):
        return dtype.base
    return dtype if isinstance(dtype, np.dtype) else getattr(dtype, "numpy_dtype", np.dtype(object))


def time_zone(dtype: Any) -> Any:
    dtype = pd.api.types.pandas_dtype(dtype)
    return getattr(getattr(dtype, "pyarrow_dtype", dtype), "tz", None)


def as_written(values: pd.Index) -> pd.Index:
    """32-bit floats as the decimals that they stand for, so that 0.1 is 0.1 in both widths."""
    if numpy_dtype(values.dtype) != np.float32:
        return values
    text = pa.array(values.to_numpy(np.float32)).cast(pa.string())
    return pd.Index(np.asarray(text.cast(pa.float64())))


def plain_values(values: pd.Index) -> list[Any]:
    """Python's own scalars in place of NumPy's; a float32 becomes the decimal that it prints as."""
    return [
        value.item() if isinstance(value, np.number | np.bool_ | np.str_) else value
        for value in as_written(values).tolist()
    ]


def value_to_json(value: Any) -> Any:
    """A label as plain JSON: itself where JSON has the type, else a tagged list."""
    if isinstance(value, float) and not np.isfinite(value):
        return ["float", repr(value)]
    if isinstance(value, str | int | float):
        return value
    if isinstance(value, pd.Interval):
        ends = plain_values(pd.Index([value.left, value.right]))
        return ["interval", *map(value_to_json, ends), value.closed]
    if isinstance(value, pd.Period):
        return ["period", str(value), value.freqstr]
    if isinstance(value, tuple):
        return ["tuple", *map(value_to_json, value)]
    if isinstance(value, bytes):
        return ["bytes", value.hex()]
    for tag, (kind, _) in _PRINTABLE.items():
        if isinstance(value, kind):
            return [tag, str(pd.Timedelta(value) if tag == "duration" else value)]
    raise InputError(f"Cannot keep a {type(value).__name__} as a category. Convert it to text.")


def value_from_json(data: Any) -> Any:
    if not isinstance(data, list):
        return data
    tag, *parts = data
    if tag in _PRINTABLE:
        return _PRINTABLE[tag][1](*parts)
    makers: dict[str, Any] = {
        "float": float,
        "interval": pd.Interval,
        "period": pd.Period,
        "tuple": lambda *items: items,
        "bytes": bytes.fromhex,
    }
    return makers[tag](*map(value_from_json, parts))


_PRINTABLE: dict[str, tuple[type, Any]] = {
    "moment": (dt.datetime, pd.Timestamp),
    "date": (dt.date, dt.date.fromisoformat),
    "time": (dt.time, dt.time.fromisoformat),
    "duration": (dt.timedelta, pd.Timedelta),
    "decimal": (Decimal, Decimal),
}


def _objects(values: tuple[Any, ...]) -> np.ndarray:
    return np.fromiter(values, object, len(values))


def _dtype_name(dtype: Any) -> str:
    """A name that pandas turns back into `dtype`, or into the nearest one that has a name."""
    if isinstance(dtype, pd.SparseDtype):
        return str(dtype.subtype)
    if isinstance(dtype, pd.StringDtype) and dtype.na_value is pd.NA:
        return f"string[{dtype.storage}]"
    if isinstance(dtype, pd.ArrowDtype) and str(dtype) == "string[pyarrow]":
        return "utf8[pyarrow]"  # its own name means pandas' string dtype
    try:
        pd.api.types.pandas_dtype(str(dtype))
    except (TypeError, NotImplementedError):
        return (
            f"datetime64[{dtype.unit}, UTC]" if isinstance(dtype, pd.DatetimeTZDtype) else "object"
        )
    return str(dtype)
