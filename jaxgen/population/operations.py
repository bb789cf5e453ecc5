"""The whitelist of expressions: every operator, function and method, and what it computes.

A value is a column (Series), an array, a constant or a list of constants.
"""

import ast
import functools
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from jaxgen.errors import InputError, unknown
from jaxgen.tables.distinct import holds_text

_Function = Callable[..., Any]


def numbers(value: Any) -> np.ndarray:
    """As float64. Text that spells numbers, such as the code `02`, counts as those numbers.

    Dates count in days, so that is the unit of their differences.
    """
    if isinstance(value, list):
        raise InputError("A list belongs after `in` or inside isin().")
    if _is_date(value):
        value = _plain(value)
        value = (value - pd.Timestamp(0, tz=value.dt.tz)) / pd.Timedelta(days=1)
    if not _is_text(value):
        if isinstance(value, pd.Series):
            return _plain(value).to_numpy(np.float64, na_value=np.nan)
        return np.asarray(value, np.float64)
    codes, texts = pd.factorize(pd.Series(value))
    spelled = pd.to_numeric(np.asarray(texts, object), errors="coerce").astype(np.float64)
    if len(texts) and np.isnan(spelled).all():
        what = f"Column {value.name!r}" if isinstance(value, pd.Series) else repr(value)
        raise InputError(f"{what} is text where a number is needed.")
    result = np.append(spelled, np.nan)[codes]
    return result if np.ndim(value) else result[0]


def truth(value: Any) -> np.ndarray:
    """True where the value is neither zero nor missing."""
    if isinstance(value, np.ndarray) and value.dtype == bool:
        return value
    return np.nan_to_num(numbers(value)) != 0


def close(left: np.ndarray, right: np.ndarray, tolerance: float = 1e-13) -> np.ndarray:
    """Equality but for rounding: 0.1 + 0.2 is 0.3. Missing equals missing."""
    return np.isclose(left, right, tolerance, 1e-9, equal_nan=True)


def _plain(value: Any) -> Any:
    """A categorical column as a column of its values, which have an order of their own."""
    if isinstance(value, pd.Series) and isinstance(value.dtype, pd.CategoricalDtype):
        return value.astype(object).infer_objects()
    return value


def _held(value: pd.Series) -> Any:
    return value.cat.categories if isinstance(value.dtype, pd.CategoricalDtype) else value


def _is_text(value: Any) -> bool:
    return holds_text(_held(value)) if isinstance(value, pd.Series) else isinstance(value, str)


def _is_date(value: Any) -> bool:
    return isinstance(value, pd.Series) and _held(value).dtype.kind == "M"


def _comparison(compare: _Function) -> _Function:
    def run(left: Any, right: Any) -> np.ndarray:
        if all(_is_text(side) or _is_date(side) for side in (left, right)):
            result = compare(_plain(left), _plain(right))
            if isinstance(result, pd.Series):
                return result.to_numpy(bool, na_value=compare is operator.ne)
            return np.asarray(result)
        computed = isinstance(left, np.ndarray) or isinstance(right, np.ndarray)
        left, right = numbers(left), numbers(right)
        return compare(np.where(close(left, right), right, left) if computed else left, right)

    return run


def _arithmetic(function: _Function) -> _Function:
    return lambda *values: function(*map(numbers, values))


def _logic(function: _Function) -> _Function:
    return lambda *values: functools.reduce(function, map(truth, values))


def _not(value: Any) -> np.ndarray:
    return ~truth(value)


def _isna(value: Any) -> np.ndarray:
    return np.asarray(pd.isna(value))


def _isin(value: Any, options: Any) -> np.ndarray:
    if not isinstance(options, list) or any(np.ndim(option) for option in options):
        raise InputError("`in` and isin() take a list of constants, such as [1, 2].")
    found = np.zeros(np.shape(value), bool)
    if _is_text(value):
        texts = [option for option in options if isinstance(option, str)]
        found = pd.Series(value).isin(texts).to_numpy(bool)
        options = [option for option in options if not isinstance(option, str)]
    if options:
        found = found | np.isin(numbers(value), [numbers(option) for option in options])
    return found


def _between(value: Any, left: Any, right: Any, inclusive: str = "both") -> np.ndarray:
    if inclusive not in (kinds := ("both", "left", "right", "neither")):
        raise unknown("value of inclusive", inclusive, kinds)
    above = OPERATORS[ast.GtE if inclusive in ("both", "left") else ast.Gt]
    below = OPERATORS[ast.LtE if inclusive in ("both", "right") else ast.Lt]
    return above(value, left) & below(value, right)


def _fillna(column: Any, value: Any) -> Any:
    if _is_text(column) and isinstance(value, str):
        return _plain(column).fillna(value)
    return np.where(_isna(column), numbers(value), numbers(column))


def _astype(value: Any, kind: str) -> Any:
    kinds: dict[str, _Function] = {
        "bool": truth,
        "float": numbers,
        "int": _arithmetic(np.trunc),
        "str": _text,
    }
    name = kind.removeprefix("np.").rstrip("0123456789_").lower()
    if name not in kinds:
        raise unknown("type", kind, kinds)
    return kinds[name](value)


def _text(value: Any) -> pd.Series:
    return pd.Series(value).astype("str")


def _clip(value: Any, lower: Any = -np.inf, upper: Any = np.inf) -> np.ndarray:
    return np.clip(numbers(value), numbers(lower), numbers(upper))


def _contains(value: Any, pat: str, na: bool = False) -> pd.Series:
    """Whether the text holds any of the `|`-separated pieces; other patterns are not supported."""
    if set(pat) & set(r".^$*+?{}[]\()"):
        raise InputError("str.contains takes plain text, with | between alternatives.")
    return _text(value).str.contains(pat, na=na)


OPERATORS: dict[type, _Function] = {
    ast.Add: _arithmetic(np.add),
    ast.Sub: _arithmetic(np.subtract),
    ast.Mult: _arithmetic(np.multiply),
    ast.Div: _arithmetic(np.divide),
    ast.FloorDiv: _arithmetic(np.floor_divide),
    ast.Mod: _arithmetic(np.mod),
    ast.Pow: _arithmetic(np.power),
    ast.USub: _arithmetic(np.negative),
    ast.UAdd: numbers,
    ast.And: _logic(np.logical_and),
    ast.BitAnd: _logic(np.logical_and),
    ast.Or: _logic(np.logical_or),
    ast.BitOr: _logic(np.logical_or),
    ast.BitXor: _logic(np.logical_xor),
    ast.Not: _not,
    ast.Invert: _not,
    ast.Eq: _comparison(operator.eq),
    ast.NotEq: _comparison(operator.ne),
    ast.Lt: _comparison(operator.lt),
    ast.LtE: _comparison(operator.le),
    ast.Gt: _comparison(operator.gt),
    ast.GtE: _comparison(operator.ge),
    ast.In: _isin,
    ast.NotIn: lambda value, options: ~_isin(value, options),
}

METHODS: dict[str, _Function] = {
    "isin": _isin,
    "between": _between,
    "isna": _isna,
    "isnull": _isna,
    "notna": lambda value: ~_isna(value),
    "notnull": lambda value: ~_isna(value),
    "fillna": _fillna,
    "astype": _astype,
    "clip": _clip,
    "abs": _arithmetic(lambda value: np.abs(value)),
    "round": lambda value, decimals=0: np.round(numbers(value), decimals),
    "eq": OPERATORS[ast.Eq],
    "ne": OPERATORS[ast.NotEq],
    "lt": OPERATORS[ast.Lt],
    "le": OPERATORS[ast.LtE],
    "gt": OPERATORS[ast.Gt],
    "ge": OPERATORS[ast.GtE],
    "str.startswith": lambda value, pat, na=False: _text(value).str.startswith(pat, na=na),
    "str.endswith": lambda value, pat, na=False: _text(value).str.endswith(pat, na=na),
    "str.contains": _contains,
}

FUNCTIONS: dict[str, _Function] = {
    "abs": METHODS["abs"],
    "min": _arithmetic(lambda *values: functools.reduce(np.minimum, values)),
    "max": _arithmetic(lambda *values: functools.reduce(np.maximum, values)),
    "np.abs": METHODS["abs"],
    "np.minimum": _arithmetic(lambda left, right: np.minimum(left, right)),
    "np.maximum": _arithmetic(lambda left, right: np.maximum(left, right)),
    "np.floor": _arithmetic(lambda value: np.floor(value)),
    "np.ceil": _arithmetic(lambda value: np.ceil(value)),
    "np.round": METHODS["round"],
    "np.clip": _clip,
    "np.where": lambda test, yes, no: np.where(truth(test), numbers(yes), numbers(no)),
    "np.isin": _isin,
    "np.isnan": _isna,
    "np.isfinite": _arithmetic(lambda value: np.isfinite(value)),
    "np.logical_and": OPERATORS[ast.And],
    "np.logical_or": OPERATORS[ast.Or],
    "np.logical_not": _not,
    **{f"pd.{name}": METHODS[name] for name in ("isna", "isnull", "notna", "notnull")},
}
