"""Numbers written as text: reading them in a given spelling, and writing them back in it."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from jaxgen.errors import InputError
from jaxgen.tables.distinct import among, as_mask, joined, matches, sample

# Missing among numbers, dates and booleans; among words they are words.
NOT_AVAILABLE = ("", "na", "n/a", "#n/a", "<na>", "nan", "-nan", "nat", "null", "none", ".", "\\n")
INTEGER = r"[-+]?\d+"
CODE = r"0\d+"
_PLAIN = r"[-+]?(?:(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?|(?i:inf|infinity))"
_AFFIXED = (
    r"^[-+(]?(?P<prefix>(?:[A-Z]{0,2}\p{Sc} ?)?)[-+]?[\d.,' ]*\d"
    r"(?P<suffix>(?: ?(?:[%\p{Sc}]|°?\pL[\pL/]{0,6}))?)\)?$"
)


@dataclass(frozen=True)
class Numerals:
    """A spelling of numbers: "$12,50" has prefix "$", decimal "," and 2 places."""

    decimal: str = "."
    prefix: str = ""
    suffix: str = ""
    places: int | None = None

    def plain(self, text: pa.Array) -> pa.Array:
        """Each cell as a programmer would write it, or null where it is not a number."""
        if self.decimal == "." and matches(text.drop_null(), _PLAIN).all():
            return text
        text = self._ungrouped(self.bare(text))
        if self.decimal == ",":
            text = pc.replace_substring(pc.replace_substring(text, ".", "?"), ",", ".")
        return pc.if_else(matches(text, _PLAIN), text, None)

    def bare(self, text: pa.Array) -> pa.Array:
        """The cells without currency and unit, in ASCII, with any minus sign in front."""
        if not as_mask(pc.string_is_ascii(text.drop_null())).all():
            text = pc.replace_substring(pc.utf8_normalize(text, "NFKC"), "\u2212", "-")
        for affix in filter(None, (self.prefix, self.suffix)):
            text = pc.replace_substring(text, affix, "", max_replacements=1)
        return pc.replace_substring_regex(text, r"^\(([\d.,' ]+)\)$|^([\d.,' ]+)-$", r"-\1\2")

    def read(self, text: pa.Array) -> np.ndarray:
        """The numbers, with NaN where a cell is not one."""
        return as_floats(self.plain(text))

    def write(self, numbers: np.ndarray) -> pa.Array:
        if self.places is None or numbers.dtype.kind != "f":
            cells = [
                np.format_float_positional(x, trim="-") if isinstance(x, float) else str(x)
                for x in numbers.tolist()
            ]
        else:
            cells = [f"{x:.{self.places}f}" for x in numbers.tolist()]
        text = pc.replace_substring(pa.array(cells, pa.large_string()), ".", self.decimal)
        return joined(self.prefix, text, self.suffix)

    def _ungrouped(self, text: pa.Array) -> pa.Array:
        mark = "[,' \u2019]" if self.decimal == "." else "[.' \u2019]"
        groups = rf"(?:[1-9]\d{{0,2}}(?:{mark}\d{{3}})+|[1-9]\d?(?:{mark}\d\d)+{mark}\d{{3}})"
        grouped = matches(text, rf"[-+]?{groups}(?:[{self.decimal}]\d*)?")
        if not grouped.any():
            return text
        return pc.if_else(grouped, pc.replace_substring_regex(text, mark, ""), text)


def as_floats(plain: pa.Array) -> np.ndarray:
    return np.array(pc.cast(plain, pa.float64()), dtype=np.float64)


def as_integers(plain: pa.Array) -> pa.Array | None:
    """Plain numerals as exact integers, if all of them are and fit 64 bits."""
    if not matches(plain.drop_null(), INTEGER).all():
        return None
    try:
        return pc.cast(pc.utf8_ltrim(plain, "+"), pa.int64())
    except pa.ArrowInvalid:
        return None


def not_available(text: pa.Array) -> np.ndarray:
    return among(pc.ascii_lower(text), NOT_AVAILABLE)


def declared_missing(text: pa.Array, markers: tuple[str, ...], decimal: str | None) -> np.ndarray:
    """Which cells are markers; a marker such as -9 also stands for -9.0, but not for -9,000."""
    if not markers:
        return np.zeros(len(text), bool)
    without_zeros = pc.replace_substring_regex(text, r"(\d)[.,]0+$", r"\1")
    thousands = ".000" if (decimal or decimal_evidence(text)) == "," else ",000"
    whole = among(without_zeros, markers) & ~as_mask(pc.ends_with(text, thousands))
    return among(text, markers) | whole


def marker_numbers(markers: tuple[str, ...]) -> np.ndarray:
    """Those markers that are numbers."""
    numbers = Numerals().read(pa.array(markers, pa.string()))
    return numbers[~np.isnan(numbers)]


def decimal_evidence(text: pa.Array) -> str | None:
    """The decimal mark that these cells prove, if any: "1,5" proves one, "1,500" does not."""
    marked = sample(text.filter(pc.match_substring_regex(text, r"\d[.,]\d")))
    if not len(marked):
        return None
    point, comma = (as_mask(Numerals(mark).plain(marked).is_valid()) for mark in ".,")
    # 2.110.963 proves nothing: it is also what a spreadsheet makes of 2.110963.
    for_comma = (comma & ~point & as_mask(pc.match_substring(marked, ","))).sum()
    for_point = (point & ~comma).sum()
    if for_point == for_comma:
        return None
    return "." if for_point > for_comma else ","


def common_affixes(text: pa.Array) -> tuple[str, str]:
    """The currency before and the unit after the numbers, where most cells have the same."""
    text = sample(text)
    parts = pc.extract_regex(pc.utf8_normalize(text, "NFKC"), _AFFIXED).drop_null()
    for entry in pc.value_counts(joined(parts.field("prefix"), "|", parts.field("suffix"))):
        if 2 * entry["counts"].as_py() > len(text):
            prefix, suffix = entry["values"].as_py().split("|")
            return prefix, suffix
    return "", ""


def fixed_places(plain: pa.Array) -> int | None:
    """The number of decimals, if every numeral has the same."""
    if not matches(plain, r"[-+]?\d*\.\d+").all():
        return None
    places = pc.unique(pc.subtract(pc.utf8_length(plain), pc.find_substring(plain, ".")))
    return places[0].as_py() - 1 if len(places) == 1 else None


def ambiguous_number(start: str) -> InputError:
    return InputError(
        f"{start}, whose mark may be a decimal or a thousands mark. "
        "Set --decimal='.' or --decimal=',' to say which is the decimal one."
    )
