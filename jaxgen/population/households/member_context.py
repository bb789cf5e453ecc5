"""What is known of a person when their turn comes: the household and the members before them.

Training and sampling walk through the same turns, so they cannot disagree about what is known.
"""

import dataclasses
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from jaxgen.population.roster import owners

Numbers = dict[Any, np.ndarray]  # by name

_MAX_COUNTED_VALUES = 128
_MAX_SEARCHED_HOUSEHOLDS = 20_000
_MAX_RUNNING_COUNTS = 8
_LARGE_HOUSEHOLD = 16


class Count(NamedTuple):
    """A running count of the members whose `column` holds one of `values`."""

    column: str
    values: Sequence[float]
    quota: str | None = None  # the household column that the count must end at, or "one"


@dataclasses.dataclass(frozen=True, eq=False)
class Turns:
    """Households whose members' numbers may be filled in between one turn and the next."""

    homes: Numbers
    persons: Numbers  # "age" is a rank, and 0 is the youngest
    sizes: np.ndarray
    counts: Sequence[Count]
    age_ranks: int

    def for_ages(self, adult: int) -> Iterator[tuple[np.ndarray, Numbers]]:
        """The persons at each position in turn, and what their ages may depend on."""
        for position, rows, known in self._walk([c for c in self.counts if c.column == "age"]):
            ages = self.persons["age"]
            known["previous age"] = _earlier(ages, rows, 1, position >= 1)
            gaps = _earlier(ages, rows, 2, position == 2) - known["previous age"]
            known["adults' gap"] = np.where(known["previous age"] >= adult, gaps // 6, np.nan)
            known["age before that"] = self._band(_earlier(ages, rows, 2, position >= 3), 18)
            known["first age"] = self._band(_earlier(ages, rows, position, position >= 2), 18)
            # Along hundreds of members, small errors in each gap would add up. Those of a large
            # household depend only on the oldest, and on how far down the list they come.
            large = self._sizes(position) > _LARGE_HOUSEHOLD
            known["previous age"][large] = _earlier(ages, rows[large], position, position >= 1)
            known["age before that"][large] = np.nan
            yield rows, known

    def for_traits(self, traits: Sequence[str]) -> Iterator[tuple[np.ndarray, Numbers]]:
        """The same for the other person columns, which are drawn once all ages are known."""
        for position, rows, known in self._walk([c for c in self.counts if c.column != "age"]):
            for name in traits:
                own = self.persons[name]
                known[f"first {name}"] = _earlier(own, rows, position, position >= 1)
                known[f"previous {name}"] = _earlier(own, rows, 1, position >= 2)
            if "age" in self.persons:
                ages, last = self.persons["age"], rows - position + self._sizes(position) - 1
                neighbour = rows - 1 if position else np.minimum(rows + 1, last)
                known["age"] = ages[rows]
                known["age gap"] = coarse(np.abs(ages[rows] - ages[neighbour]), exact=2)
                known["youngest age"] = self._band(ages[last], 12)
            yield rows, known

    def _walk(self, counts: Sequence[Count]) -> Iterator[tuple[int, np.ndarray, Numbers]]:
        starts, homes = np.cumsum(self.sizes) - self.sizes, np.arange(len(self.sizes))
        so_far = np.zeros((len(counts), len(homes)))
        for position in range(self.sizes.max(initial=0)):
            homes = homes[self.sizes[homes] > position]
            rows, after = starts[homes] + position, self.sizes[homes] - position - 1
            known = {name: own[homes] for name, own in self.homes.items()}
            known["role"] = 2.0 * min(position, 2) + (after == 0)
            known["members after"] = coarse(after, exact=4)
            large = self.sizes[homes] > _LARGE_HOUSEHOLD
            known["progress"] = np.where(large, 24 * position // self.sizes[homes], np.nan)
            for index, count in enumerate(counts):
                reached = so_far[index, homes]
                if count.quota is None:
                    known[f"count {index}"] = np.minimum(reached, 3)
                else:
                    quota = 1.0 if count.quota == "one" else known[count.quota]
                    known[f"quota {index}"] = _urgency(quota - reached, after + 1)
            yield position, rows, known
            for index, count in enumerate(counts):
                so_far[index, homes] += np.isin(self.persons[count.column][rows], count.values)

    def _sizes(self, position: int) -> np.ndarray:
        return self.sizes[self.sizes > position]

    def _band(self, ranks: np.ndarray, bands: int) -> np.ndarray:
        return ranks // -(-self.age_ranks // bands)


def coarse(values: np.ndarray, exact: int) -> np.ndarray:
    """Small whole numbers as they are, and larger ones in two bands for each doubling."""
    return np.minimum(values, exact) + np.floor(2 * np.log2(np.maximum(values / exact, 1)))


def _earlier(values: np.ndarray, rows: np.ndarray, back: int, exists: bool) -> np.ndarray:
    return values[rows - back] if exists else np.full(len(rows), np.nan)


def _urgency(wanted: np.ndarray, members: np.ndarray) -> np.ndarray:
    """0 if none of the remaining members may count, 5 if all must, and in between by share."""
    return np.where(wanted >= members, 5.0, np.ceil(4 * np.maximum(wanted, 0) / members))


def find_counts(homes: Numbers, persons: Numbers, sizes: np.ndarray) -> list[Count]:
    """Household columns that count members, roles held once, and plain counts of short columns.

    A household column is a count if regressing it on the number of members with each value of a
    person column gives coefficients of 0 and 1 that reproduce it.
    """
    sizes = sizes[:_MAX_SEARCHED_HOUSEHOLDS]
    owner = owners(sizes)
    quotas = {name: own[: len(sizes)] for name, own in homes.items()} | {"one": np.ones(len(sizes))}
    quotas = {name: own for name, own in quotas.items() if np.mean(own <= sizes) > 0.95}
    wanted = np.nan_to_num(np.column_stack(list(quotas.values())))
    best: dict[str, tuple[float, Count]] = {}
    plain = []
    for column, own in persons.items():
        values, codes = np.unique(own[: len(owner)], return_inverse=True)
        if not 2 <= len(values) <= _MAX_COUNTED_VALUES:
            continue
        held = np.bincount(owner * len(values) + codes, minlength=len(sizes) * len(values))
        held = held.reshape(len(sizes), -1).astype(float)
        counted = np.linalg.lstsq(held.T @ held, held.T @ wanted)[0] > 0.5
        counted &= ~np.isnan(values)[:, None]
        for name, chosen, goal in zip(quotas, counted.T, wanted.T, strict=True):
            found = held @ chosen
            telling = ((goal > 0) | (found > 0)) & (sizes > 1)
            match = np.sum(telling & (found == goal)) / (telling.sum() + 1)
            if not chosen.all() and match > best.get(name, (0.9,))[0]:
                best[name] = match, Count(column, values[chosen].tolist(), name)
        commonest = values[np.argmax(held.sum(axis=0) * ~np.isnan(values))]
        if len(values) <= 4 and column != "age":
            plain.append(Count(column, [float(commonest)]))
    return [count for _, count in best.values()] + plain[:_MAX_RUNNING_COUNTS]
