"""The language of rules: expressions, `implies`, and aggregates over a household's members."""

import ast
import dataclasses
import re
from collections.abc import Callable
from typing import NamedTuple

from jaxgen.errors import InputError
from jaxgen.population.expressions import Expression, parse

COUNTING = ("count", "any", "all")  # the aggregates whose argument is a condition

_QUOTED = re.compile(r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"|`[^`]+`""")
_IMPLIES = re.compile(r"\bimplies\b", re.IGNORECASE)
_AGGREGATE = re.compile(r"(?<![\w.])(count|sum|mean|min|max|any|all)\s*\(")


class Aggregate(NamedTuple):
    name: str  # by which the expressions around it read its value
    function: str
    argument: Expression


@dataclasses.dataclass(frozen=True)
class Statement:
    """`premise implies claim`, or a claim alone."""

    text: str
    premise: Expression | None
    claim: Expression
    aggregates: tuple[Aggregate, ...]  # inner ones first
    equations: tuple[tuple[str, Expression], ...]  # readings of the claim as `column == formula`
    flags: frozenset[str]  # the names that stand alone as true or false

    def names(self, *expressions: Expression | None) -> list[str]:
        """The columns that `expressions` read, outside any aggregate."""
        derived = {aggregate.name for aggregate in self.aggregates}
        read = (name for part in expressions if part for name in part.columns)
        return [name for name in dict.fromkeys(read) if name not in derived]

    @property
    def columns(self) -> list[str]:
        return self.names(self.premise, self.claim, *(a.argument for a in self.aggregates))

    @property
    def quoted(self) -> list[str]:
        """The pieces of text that it mentions."""
        return [found[1:-1] for found in _QUOTED.findall(self.text) if found[0] != "`"]

    def requoted(self, change: Callable[[str], str]) -> "Statement":
        """The statement that has `change` of each piece of text, under its old wording."""

        def changed(found: re.Match[str]) -> str:
            mark, inner = found[0][0], found[0][1:-1]
            return found[0] if mark == "`" else mark + change(inner) + mark

        return dataclasses.replace(parse_rule(_QUOTED.sub(changed, self.text)), text=self.text)


def parse_rule(text: str) -> Statement:
    if not isinstance(text, str) or not text.strip():
        raise InputError(f"A rule is text such as 'age < 16 implies not driver', not {text!r}.")
    text = " ".join(text.strip().splitlines())
    plain, aggregates = _without_aggregates(text)
    found = list(_IMPLIES.finditer(_masked(plain)))
    if len(found) > 1:
        raise InputError(f"The rule {text!r} says 'implies' twice. Join its conditions with 'and'.")
    premise = parse(plain[: found[0].start()].strip()) if found else None
    claim = parse(plain[found[0].end() :].strip() if found else plain)
    conditions = [premise, claim, *(a.argument for a in aggregates if a.function in COUNTING)]
    flags = frozenset(name for part in conditions if part for name in _flags(part.text))
    return Statement(text, premise, claim, aggregates, _equations(claim.text, aggregates), flags)


def _masked(text: str) -> str:
    """ASCII of the same length and syntax, in which nothing quoted can pass for an operator."""
    blanked = _QUOTED.sub(lambda found: "_" * len(found[0]), text)
    return re.sub(r"[^\0-\x7f]", "_", blanked)


def _without_aggregates(text: str) -> tuple[str, tuple[Aggregate, ...]]:
    """The text with each aggregate turned into a backquoted name."""
    aggregates = []
    for found in reversed(list(_AGGREGATE.finditer(_masked(text)))):
        end = _end_of_only_argument(_masked(text), found.end())
        if end is None:  # as in min(a, b)
            continue
        argument = text[found.end() : end].strip() or ("1" if found[1] == "count" else "")
        name = text[found.start() : end + 1].replace("`", "")
        aggregates.append(Aggregate(name, found[1], parse(argument)))
        text = f"{text[: found.start()]}`{name}`{text[end + 1 :]}"
    return text, tuple(aggregates)


def _end_of_only_argument(masked: str, start: int) -> int | None:
    depth = 0
    for position in range(start, len(masked)):
        if depth == 0 and masked[position] in ",)":
            return position if masked[position] == ")" else None
        depth += (masked[position] in "([{") - (masked[position] in ")]}")
    return None


def _outline(text: str) -> ast.expr | None:
    """The syntax of an expression that has been parsed already, with its places in `text`."""
    try:
        return ast.parse(_masked(text), mode="eval").body
    except SyntaxError:  # a quote that touches a keyword, as in `not"a"`
        return None


def _part(text: str, node: ast.expr) -> Expression:
    return parse(text[node.col_offset : node.end_col_offset])


def _flags(text: str) -> list[str]:
    names: list[str] = []
    waiting = [_outline(text)]
    while waiting:
        match node := waiting.pop():
            case ast.Name():
                names += _part(text, node).columns
            case ast.BoolOp(values=operands):
                waiting += operands
            case ast.UnaryOp(op=ast.Not() | ast.Invert(), operand=operand):
                waiting.append(operand)
    return names


def _equations(claim: str, aggregates: tuple[Aggregate, ...]) -> tuple[tuple[str, Expression], ...]:
    node = _outline(claim)
    if not isinstance(node, ast.Compare) or [type(op) for op in node.ops] != [ast.Eq]:
        return ()
    nodes = (node.left, node.comparators[0])
    sides = [_part(claim, side) for side in nodes]
    derived = {aggregate.name for aggregate in aggregates}
    return tuple(
        (own.columns[0], other)
        for side, own, other in zip(nodes, sides, reversed(sides), strict=True)
        if isinstance(side, ast.Name) and own.columns and other.columns
        if own.columns[0] not in (*other.columns, *derived)
    )
