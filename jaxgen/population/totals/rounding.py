"""From balanced shares to whole households: round systematically, then repair by swaps."""

import functools
from collections.abc import Iterator

import jax
import numpy as np

from jaxgen.population.totals import multipliers, swaps
from jaxgen.population.totals.balancing import Signatures, Zones

VISITS_AT_ONCE = 256
HOUSEHOLDS_PER_VISIT = 400
WEIGHT_RANGE = 1000.0  # what float32 costs can tell apart
REACH = 16.0
BLUR = 0.03  # variance added to a control of weight 1, so that dependent ones can be whitened
FIRST_PATIENCE, PATIENCE = 3, 24
FIRST_SAY_OF_AREAS = 0.2  # at first a zone minds its own totals more than those it shares
MAX_ROUNDS = 16
SPARE_VISITS = 3000  # small problems get more rounds than large ones


def whole_households(
    signatures: Signatures, zones: Zones, balanced: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """The signature of each household, zone after zone."""
    placement = _Placement(signatures, zones, balanced, rng)
    expected = placement.round()
    if len(zones.importance):
        placement.follow_the_balance(expected)
        placement.polish()
    return placement.households


def systematic(weights: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """`count` indices in random order, each drawn within one of its expected number of times."""
    edges = np.cumsum(weights, dtype=np.float64)
    points = (np.arange(count) + rng.random()) * (edges[-1] / count)
    return rng.permutation(np.searchsorted(edges[:-1], points, side="right"))


class _Placement:
    """The households of every zone, and the miss of every total (a *cell*), under repair."""

    def __init__(
        self, signatures: Signatures, zones: Zones, balanced: np.ndarray, rng: np.random.Generator
    ) -> None:
        self.signatures, self.zones, self.rng = signatures, zones, rng
        self.balanced = balanced.astype(np.float32)
        self.edges = np.concatenate([[0], np.cumsum(zones.households)])
        self.households = np.zeros(self.edges[-1], np.int32)
        self.sums = np.zeros(balanced.shape)
        self.cells, self.target = _cells(zones)
        self.weight = multipliers.compressed(zones.importance, WEIGHT_RANGE).astype(np.float32)
        self.incidence = jax.device_put(_pad(signatures.incidence, 1 << 14))
        # Large zones have the most freedom, so in each area they come last and settle its totals.
        above = [level.area for level in zones.levels if len(level.target) < len(balanced)]
        order = np.lexsort([zones.households, *above[::-1]])
        self.order = order[zones.households[order] > 0]

    def round(self) -> np.ndarray:
        """Fill every zone from its shares; returns the sums that the shares themselves give."""
        expected = np.zeros_like(self.sums)
        for zone in self.order:
            rows, shares = self._shares(zone, 1.0)
            count = self.zones.households[zone]
            self._residents(zone)[:] = rows.start + systematic(shares, count, self.rng)
            expected[zone] = shares @ self.signatures.incidence[rows] * (count / shares.sum())
            self._recount(zone)
        return expected

    def follow_the_balance(self, expected: np.ndarray) -> None:
        """Undo the rounding errors. What a zone leaves of an area's error passes to the next zone.

        Misses that balancing left stand for now: it has already shared them out by importance.
        """
        miss = self._misses(expected)
        own = np.bincount(self.cells.ravel())[self.cells].max(axis=0) == 1
        weight = np.where(own, self.weight, self.weight * FIRST_SAY_OF_AREAS)
        effort = swaps.Effort(weight, self._whitening(weight), REACH, FIRST_PATIENCE)
        self._visit(self.order, miss - np.trunc(miss), self.sums - expected, effort, 1.0)

    def polish(self) -> None:
        """Revisit zones that count towards a missed total, to lower the weighted absolute error."""
        efforts = (
            swaps.Effort(self.weight, self._whitening(self.weight), REACH, PATIENCE),
            swaps.Effort(self.weight, np.diag(np.sqrt(self.weight)), 1.0, PATIENCE),
        )
        failures = np.zeros(len(self.sums), int)
        for attempt in range(MAX_ROUNDS):
            miss = self._misses(self.sums)
            missing = (np.abs(miss[self.cells[self.order]]) > swaps.TOLERANCE).any(axis=1)
            tries = np.clip(SPARE_VISITS // max(missing.sum(), 1), 2, MAX_ROUNDS // 2)
            pending = self.order[missing & (failures[self.order] < tries)]
            if not len(pending):
                return
            before = self.sums.copy()
            effort, sharpness = efforts[attempt % 2], (1.0, 1.0, 0.5)[attempt % 3]
            self._visit(self.rng.permutation(pending), miss, 0 * before, effort, sharpness)
            failures[pending] += (before == self.sums).all(axis=1)[pending]

    def _whitening(self, weight: np.ndarray) -> np.ndarray:
        """A metric in which a miss is long if households seldom differ in that way.

        With household sizes and person totals, say, one large household too few is easily hidden
        by making others larger. In plain counts, no single swap leads out of that state.
        """
        incidence, log_prior, _ = self.signatures
        spread = np.cov(incidence, rowvar=False, bias=True, aweights=np.exp(log_prior))
        precision = np.linalg.inv(spread + np.diag(BLUR / weight))
        return np.linalg.cholesky(precision).astype(np.float32)

    @functools.cached_property
    def leverage(self) -> np.ndarray:
        """How readily each signature is offered for a swap; unusual ones can mend unusual misses.

        It applies alike to those that leave and those that come, so it favours none in the end.
        """
        incidence, log_prior, _ = self.signatures
        centred = incidence - np.average(incidence, axis=0, weights=np.exp(log_prior))
        distance = np.square(centred @ self._whitening(self.weight)).sum(axis=1)
        return np.clip(distance / len(self.weight), 0.1, 4) ** 2

    def _draw(self, zone: int, count: int, sharpness: float) -> tuple[np.ndarray, np.ndarray]:
        """The zone's residents, put in a random order by leverage, and `count` candidates."""
        residents = self._residents(zone)
        clock = self.rng.exponential(size=len(residents)) / self.leverage[residents]
        residents[:] = residents[np.argsort(clock)]
        rows, shares = self._shares(zone, sharpness)
        return residents, rows.start + systematic(shares * self.leverage[rows], count, self.rng)

    def _visit(
        self,
        zones: np.ndarray,
        miss: np.ndarray,
        error: np.ndarray,
        effort: swaps.Effort,
        sharpness: float,
    ) -> None:
        misses = jax.device_put(_pad(miss.astype(np.float32), 1 << 14))
        batch: list[tuple[np.ndarray, ...]] = []
        for visit in self._plan(zones, error, sharpness):
            batch.append(visit)
            if len(batch) == VISITS_AT_ONCE:
                misses, batch = self._run(misses, batch, effort), []
        if batch:
            self._run(misses, batch, effort)
        for zone in zones:
            self._recount(zone)

    def _plan(
        self, zones: np.ndarray, error: np.ndarray, sharpness: float
    ) -> Iterator[tuple[np.ndarray, ...]]:
        """For each visit: cells, error, the residents (a view, to write back to) and candidates."""
        for zone in zones:
            visits = -(-self.zones.households[zone] // HOUSEHOLDS_PER_VISIT)
            residents, drawn = self._draw(zone, visits * swaps.CANDIDATES, sharpness)
            for index, candidates in enumerate(drawn.reshape(visits, -1)):
                seen = residents[index * swaps.RESIDENTS : (index + 1) * swaps.RESIDENTS]
                yield self.cells[zone], error[zone] / visits, seen, candidates

    def _run(
        self, misses: jax.Array, batch: list[tuple[np.ndarray, ...]], effort: swaps.Effort
    ) -> jax.Array:
        controls = len(self.weight)
        visits = swaps.Visits(
            np.zeros((VISITS_AT_ONCE, controls), np.int32),
            np.zeros((VISITS_AT_ONCE, controls), np.float32),
            np.full((VISITS_AT_ONCE, swaps.RESIDENTS), -1, np.int32),
            np.zeros((VISITS_AT_ONCE, swaps.CANDIDATES), np.int32),
        )
        for index, visit in enumerate(batch):
            for table, row in zip(visits, visit, strict=True):
                table[index, : len(row)] = row
        misses, repaired = swaps.visit_zones(misses, visits, self.incidence, effort)
        for (_, _, residents, _), row in zip(batch, np.asarray(repaired), strict=False):
            residents[:] = row[: len(residents)]
        return misses

    def _shares(self, zone: int, sharpness: float) -> tuple[slice, np.ndarray]:
        """The zone's signatures and their relative shares; a sharpness below 1 evens these out."""
        rows = self.signatures.of_area(self.zones.seed_area[zone])
        tilt = self.signatures.incidence[rows] @ self.balanced[zone]
        logits = sharpness * (self.signatures.log_prior[rows] + tilt)
        return rows, np.exp(np.maximum(logits - logits.max(), -60))

    def _residents(self, zone: int) -> np.ndarray:
        return self.households[self.edges[zone] : self.edges[zone + 1]]

    def _recount(self, zone: int) -> None:
        present, counts = np.unique(self._residents(zone), return_counts=True)
        self.sums[zone] = counts @ self.signatures.incidence[present].astype(np.float64)

    def _misses(self, sums: np.ndarray) -> np.ndarray:
        return np.bincount(self.cells.ravel(), sums.ravel(), len(self.target)) - self.target


def _cells(zones: Zones) -> tuple[np.ndarray, np.ndarray]:
    """All targets in one vector, and [zones, controls] positions in it."""
    cells, targets = [np.zeros((len(zones.households), 0), int)], np.zeros(0)
    for area, target in zones.levels:
        cells.append(len(targets) + np.arange(target.size).reshape(target.shape)[area])
        targets = np.append(targets, target)
    return np.concatenate(cells, axis=1), targets


def _pad(array: np.ndarray, multiple: int) -> np.ndarray:
    """Extra rows of zeros, so that similar problems share one compiled kernel."""
    return np.pad(array, [(0, -len(array) % multiple)] + [(0, 0)] * (array.ndim - 1))
