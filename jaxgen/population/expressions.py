"""Conditions and arithmetic over a table's columns, parsed against a whitelist, never run as code.

    >>> minors = parse("age < 16 and `marital status` != 'Never married'")
    >>> minors.columns
    ('age', 'marital status')

`minors.holds(frame)` is then a truth value for each row. A comparison with a missing value is
false, except `!=` and `not in`, as in pandas.
"""

import ast
import dataclasses
import re
from collections.abc import Callable, Collection
from typing import Any

import numpy as np
import pandas as pd

from jaxgen.errors import InputError, unknown
from jaxgen.population import operations

MAX_CHARACTERS = 10_000
MAX_RANGE = 1_000_000

_Term = Callable[[pd.DataFrame], Any]
_TEXT_OR_BACKQUOTED = re.compile(r"""('(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*")|`([^`]+)`""")
_CONSTANTS = {"np.inf": np.inf, "np.Inf": np.inf, "np.nan": np.nan}


@dataclasses.dataclass(frozen=True)
class Expression:
    """A parsed expression, with the columns that it reads and the table prefixes that it names."""

    text: str
    columns: tuple[str, ...]
    tables: frozenset[str]
    term: _Term = dataclasses.field(repr=False, compare=False)

    def evaluate(self, frame: pd.DataFrame) -> np.ndarray:
        """The value for each row as float64: 1 for true, 0 for false, NaN for missing."""
        return self._run(frame, operations.numbers)

    def holds(self, frame: pd.DataFrame) -> np.ndarray:
        """Whether the value is true (not zero and not missing) for each row."""
        return self._run(frame, operations.truth)

    def _run(self, frame: pd.DataFrame, finish: Callable[[Any], np.ndarray]) -> np.ndarray:
        try:
            for name in self.columns:
                if name not in frame.columns:
                    raise unknown("column", name, frame.columns)
            with np.errstate(all="ignore"):
                return np.broadcast_to(finish(self.term(frame)), len(frame)).copy()
        except (ValueError, TypeError, OverflowError) as error:
            raise InputError(f"Cannot work out {self.text!r}. {error}") from None


def parse(text: str, tables: Collection[str] = ()) -> Expression:
    """Parse `text`; a name in `tables` may prefix a column: `persons.age`, `persons["age"]`."""
    if len(text) > MAX_CHARACTERS:
        raise InputError(f"An expression may have {MAX_CHARACTERS:,} characters: {text[:40]!r}...")
    reader = _Reader(text, tables)
    try:
        term = reader.term(ast.parse(reader.source, mode="eval").body)
    except SyntaxError as error:
        raise InputError(
            f"Cannot read the expression {text!r}: {error.msg}. Write == for 'equals', quotes "
            "around text, and `backquotes` around a column name with spaces."
        ) from None
    except (RecursionError, MemoryError):
        raise InputError(f"The expression {text[:40]!r}... is nested too deeply.") from None
    except ValueError as error:
        raise InputError(f"Cannot read the expression {text!r}. {error}") from None
    return Expression(text, tuple(reader.columns), frozenset(reader.named_tables), term)


def _apply(function: Callable[..., Any], *terms: _Term, **named: _Term) -> _Term:
    return lambda frame: function(
        *(term(frame) for term in terms), **{name: term(frame) for name, term in named.items()}
    )


def _constant(value: Any) -> _Term:
    return lambda frame: value


class _Reader:
    """Turns each permitted kind of syntax node into a function of a frame, and refuses the rest."""

    def __init__(self, text: str, tables: Collection[str]) -> None:
        self.tables = tables
        self.columns: dict[str, None] = {}
        self.named_tables: set[str] = set()
        self.backquoted: dict[str, str] = {}
        self.source = _TEXT_OR_BACKQUOTED.sub(self._stand_in, text).strip()

    def _stand_in(self, match: re.Match[str]) -> str:
        if match[1] is not None:
            return match[1]
        name = f"_backquoted_{len(self.backquoted)}_"
        self.backquoted[name] = match[2]
        return f" {name} "

    def term(self, node: ast.expr) -> _Term:
        match node:
            case ast.Constant(value=bool() | int() | float() | str()):
                return _constant(node.value)
            case ast.Name(id=name):
                return self._column(name)
            case (
                ast.Attribute(value=ast.Name(id=table), attr=name)
                | ast.Subscript(value=ast.Name(id=table), slice=ast.Constant(value=str(name)))
            ) if table in self.tables:
                self.named_tables.add(table)
                return self._column(name)
            case ast.Attribute() if ast.unparse(node) in _CONSTANTS:
                return _constant(_CONSTANTS[ast.unparse(node)])
            case ast.List() | ast.Tuple() | ast.Set():
                return _apply(lambda *items: list(items), *map(self.term, node.elts))
            case ast.BoolOp():
                return _apply(operations.OPERATORS[type(node.op)], *map(self.term, node.values))
            case ast.UnaryOp():
                return _apply(operations.OPERATORS[type(node.op)], self.term(node.operand))
            case ast.BinOp() if type(node.op) in operations.OPERATORS:
                function = operations.OPERATORS[type(node.op)]
                return _apply(function, self.term(node.left), self.term(node.right))
            case ast.Compare() if all(type(op) in operations.OPERATORS for op in node.ops):
                return self._comparison(node)
            case ast.Call():
                return self._call(node)
        raise self._refusal(node)

    def _column(self, name: str) -> _Term:
        column = self.backquoted.get(name, name)
        self.columns[column] = None
        return lambda frame: frame[column]

    def _comparison(self, node: ast.Compare) -> _Term:
        sides = [node.left, *node.comparators]
        if any(_joins_plain_values(side) for side in sides):
            raise InputError("Put each comparison beside & or | in parentheses: (a > 1) & (b > 2).")
        terms = [self.term(side) for side in sides]
        links = [
            _apply(operations.OPERATORS[type(op)], left, right)
            for op, left, right in zip(node.ops, terms, terms[1:], strict=False)
        ]
        return _apply(operations.OPERATORS[ast.And], *links)

    def _call(self, node: ast.Call) -> _Term:
        name, arguments = ast.unparse(node.func), node.args
        if name in ("range", "np.arange"):
            return _constant(_range(node))
        if name in operations.FUNCTIONS:
            function = operations.FUNCTIONS[name]
        elif isinstance(node.func, ast.Attribute):
            name, subject = node.func.attr, node.func.value
            if isinstance(subject, ast.Attribute) and subject.attr == "str":
                name, subject = f"str.{name}", subject.value
            if name not in operations.METHODS:
                raise unknown("function", name, [*operations.METHODS, *operations.FUNCTIONS])
            if name == "astype":  # its argument is the name of a type, not of a column
                arguments = [ast.Constant(ast.unparse(kind).strip("'")) for kind in arguments]
            function, arguments = operations.METHODS[name], [subject, *arguments]
        else:
            raise unknown("function", name, operations.FUNCTIONS)
        named = {str(keyword.arg): self.term(keyword.value) for keyword in node.keywords}
        return _apply(function, *map(self.term, arguments), **named)

    def _refusal(self, node: ast.expr) -> InputError:
        prefixes = "".join(f"{table}.NAME, " for table in self.tables)
        return InputError(
            f"{ast.unparse(node)!r} is not allowed. Use column names, {prefixes}numbers, quoted "
            "text, arithmetic, comparisons, and, or, not, in [...] and NAME.isna()."
        )


def _joins_plain_values(node: ast.expr) -> bool:
    """Whether this is the `1 & b` of `a == 1 & b == 2`: Python binds & and | before ==."""
    return (
        isinstance(node, ast.BinOp)
        and isinstance(node.op, ast.BitAnd | ast.BitOr)
        and not (isinstance(node.left, ast.Compare) and isinstance(node.right, ast.Compare))
    )


def _range(node: ast.Call) -> list[int]:
    limits = [ast.literal_eval(argument) for argument in node.args]
    if not 1 <= len(limits) <= 3 or not all(isinstance(limit, int) for limit in limits):
        raise InputError("range takes one to three whole numbers.")
    values = list(range(*limits)[: MAX_RANGE + 1])
    if len(values) > MAX_RANGE:
        raise InputError(f"A range may hold {MAX_RANGE:,} values: use a comparison.")
    return values
