"""A fitted model of whole rows."""

import dataclasses
import difflib
import functools
import logging
from collections.abc import Hashable, Iterator

import jax
import numpy as np
import pandas as pd

from jaxgen.blocks import block_length, padded_rows
from jaxgen.errors import InputError, unknown
from jaxgen.fitted.base import Chunks, checked_count
from jaxgen.fitted.drawing import Block, Draw, Drawing
from jaxgen.layout import UNKNOWN, Rows
from jaxgen.tables.files import Source
from jaxgen.tables.given import Given, read_given
from jaxgen.tables.limits import check_output_rows
from jaxgen.tables.names import place
from jaxgen.tables.schema import encode
from jaxgen.training.devices import seed_key, seed_words

_log = logging.getLogger(__name__)

_SHORTEST_BLOCK = 1024
_MOST_ADAPTATIONS = 32


class PopulationModel(Drawing):
    """Generates rows like the survey's, with any of their columns given."""

    kind = "population"
    has_target = False

    def counted_chunks(self, n: int, given: Source | None, seed: int) -> Chunks:
        n, seed = checked_count("n", n), checked_count("seed", seed)
        fixed = self._read_given(given)
        check_output_rows(total := n * len(fixed.frame))
        start = self._start(fixed)
        unknown = tuple(feature.column not in fixed.numbers for feature in self.schema.targets)
        draws = self._adapted(unknown).drawn(start, n, seed)
        return Chunks(total, self._frames(draws, fixed.echo(), seed))

    @property
    def graph(self) -> list[tuple[Hashable, Hashable]]:
        """A Bayesian network's learned edges, as (parent, child)."""
        if "adjacency" not in self.params:
            raise InputError(f"Model {self.name!r} has no graph; 'bn_tree' and 'bn_hill' do.")
        names = [feature.column for feature in self.schema.targets]
        return [(names[a], names[b]) for a, b in np.argwhere(self.params["adjacency"])]

    def _adapted(self, unknown: tuple[bool, ...]) -> "PopulationModel":
        """The model that draws these fields, given the others."""
        if self.model.adapt is None or all(unknown) or not any(unknown):
            return self
        if unknown not in self._adaptations:
            if len(self._adaptations) == _MOST_ADAPTATIONS:
                self._adaptations.clear()
            changed = self.model.adapt(self.device_params, seed_key(0), np.array(unknown))
            params = self.params | jax.device_get(changed)
            self._adaptations[unknown] = adapted = dataclasses.replace(self, params=params)
            vars(adapted)["model"] = self.model  # its name may have been registered again since
        return self._adaptations[unknown]

    @functools.cached_property
    def _adaptations(self) -> dict[tuple[bool, ...], "PopulationModel"]:
        return {}

    def _read_given(self, given: Source | None) -> Given:
        if given is None or (isinstance(given, dict) and not given):
            return Given(pd.DataFrame(index=[0]), [], {})
        if self.model.complete is None:
            raise InputError(f"Model {self.name!r} cannot sample with columns given; 'masked' can.")
        fixed = read_given(given, self.schema.columns, self.reading, optional=True)
        free = [
            str(column.name) for column in self.schema.columns if column.name not in fixed.numbers
        ]
        for name in [name for name in fixed.frame.columns if name not in fixed.numbers]:
            if not fixed.columns:
                raise unknown("column", name, free)
            if near := difflib.get_close_matches(str(name), free, n=1, cutoff=0.8):
                _log.warning("Ignoring the given column %r. Did you mean %r?", name, near[0])
        return fixed

    def _start(self, fixed: Given) -> Rows:
        """The given rows as targets, unknown in every other field."""
        shape = (len(fixed.frame), len(self.schema.targets))
        start = Rows(np.full(shape, UNKNOWN, np.int32), np.zeros(shape, np.float32))
        for index, feature in enumerate(self.schema.targets):
            if feature.column in fixed.numbers:
                codes, values = encode([feature], fixed.numbers, shape[0])
                if (codes == UNKNOWN).any():
                    position = int(np.argmin(codes))
                    value = fixed.frame[feature.column].iloc[position]
                    raise InputError(
                        f"Column {feature.column!r} is given as "
                        f"{'missing' if pd.isna(value) else repr(value)} in "
                        f"{place(fixed.frame.index, position)}, which training never showed."
                    )
                start.codes[:, index], start.values[:, index] = codes[:, 0], values[:, 0]
        return start

    def cut(self, rows: Rows, n: int, seed: int) -> Draw:
        total, jointly = n * len(rows.codes), self.model.complete is not None
        length = block_length(max(total, _SHORTEST_BLOCK), self.model.block)
        nothing = Rows(np.zeros((length, 0), np.int32), np.zeros((length, 0), np.float32))

        def block(number: int) -> Block:
            first, key = number * length, seed_words(seed, number)
            source = np.arange(first, min(first + length, total)) // n
            if not jointly:
                return Block(key, (nothing,), source, (slice(len(source)), 0))
            # Equal rows go side by side to be drawn jointly, in an order that hides the pattern.
            order = np.random.default_rng([seed, number, 1]).permutation(len(source))
            if len(rows.codes) > 1:
                order = order[np.lexsort(rows.codes[source[order]].T)]
            places = np.empty_like(order)
            places[order] = np.arange(len(order))
            targets = padded_rows(rows, source[order], length)
            return Block(key, (nothing, targets, len(source)), source, places)

        return Draw(-(-total // length), length, None if jointly else 1, block)

    def _frames(
        self, draws: Iterator[tuple[np.ndarray, Rows]], echoed: dict[Hashable, pd.Series], seed: int
    ) -> Iterator[pd.DataFrame]:
        rng, any_rows = np.random.default_rng([seed, 2]), False
        for source, rows in draws:
            any_rows = True
            yield self.schema.frame(self.schema.decode(rows, rng), echoed, source)
        if not any_rows:
            yield self.schema.empty_frame()
