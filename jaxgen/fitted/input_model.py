"""A fitted model of targets given conditions."""

import itertools
from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from jaxgen.blocks import block_length, in_blocks, padded_rows
from jaxgen.errors import InputError
from jaxgen.fitted import scoring
from jaxgen.fitted.base import Chunks, checked_count
from jaxgen.fitted.drawing import Block, Draw, Drawing
from jaxgen.layout import Rows
from jaxgen.metrics.forecasts import LEVELS
from jaxgen.tables.columns import Column
from jaxgen.tables.files import Source
from jaxgen.tables.given import Given, read_given
from jaxgen.tables.limits import check_output_rows
from jaxgen.tables.schema import Numbers, encode
from jaxgen.tables.weights import weights_in
from jaxgen.training.batches import take
from jaxgen.training.devices import seed_words

if TYPE_CHECKING:
    from jaxgen.streams.stream import Stream

_MOST_ROWS = 4096  # in one call, so that a network's activations stay in the cache
_MOST_KEPT_DRAWS = 1 << 22  # held at once to estimate something from them
_CRPS_DRAWS = 256
_FRAME_ROWS = 65_536  # for fewer, making a DataFrame costs about as much as drawing them


class InputModel(Drawing):
    """Gives draws, quantiles and probabilities of its targets for rows of conditions."""

    kind = "input"
    has_target = True

    def counted_chunks(self, n: int, given: Source | None, seed: int) -> Chunks:
        n, seed = checked_count("n", n), checked_count("seed", seed)
        rows = self.read_rows(given)
        check_output_rows(total := n * len(rows.frame))
        if not total:
            return Chunks(0, iter([self.schema.empty_frame()]))
        echoed = rows.echo()
        frames = (
            self.schema.frame(drawn, echoed, source)
            for source, drawn in _joined(self._draw(self.encode_conditions(rows), n, seed))
        )
        return Chunks(total, frames)

    def quantile(
        self, levels: float | Sequence[float], *, given: Source | None = None
    ) -> pd.DataFrame:
        """A row for each row of `given` and a column for each level, or (target, level)."""
        table = self.quantile_table(levels, self.read_rows(given))
        if len(self.schema.targets) == 1:
            table = table.droplevel(0, axis=1)
        return table.set_axis(given.index) if isinstance(given, pd.DataFrame) else table

    def quantile_table(self, levels: float | Sequence[float], rows: Given) -> pd.DataFrame:
        """Quantiles in the targets' own dtypes, with a column for each (target, level)."""
        wanted = _checked_levels(levels)
        found = self.quantile_numbers(self.encode_conditions(rows), wanted)
        parts = [
            self.schema.by_name[name].from_numbers(own) for name in found for own in found[name].T
        ]
        names = pd.MultiIndex.from_product([list(found), wanted])
        return pd.concat(parts, axis=1).set_axis(names, axis=1)

    def cdf(self, rows: Source) -> np.ndarray:
        """P(target <= its value) in each row; with several targets, a column for each."""
        read = self.read_rows(rows, with_targets=True)
        found = self.cdf_numbers(self.encode_conditions(read), read.numbers)
        result = np.column_stack(list(found.values()))
        return result if len(self.schema.targets) > 1 else result[:, 0]

    def log_prob(self, rows: Source) -> np.ndarray:
        """The targets' joint log-probability in each row.

        It is a mass for whole numbers, categories and point masses, and a density otherwise.
        """
        function = self.model.log_prob
        if function is None:
            raise InputError(f"Model {self.name!r} has no density; 'mixture' has one.")
        read = self.read_rows(rows, with_targets=True)
        if not len(read.frame):
            return np.empty(0)
        arrays = (
            self.encode_conditions(read),
            encode(self.schema.targets, read.numbers, len(read.frame)),
        )
        result = in_blocks(lambda own: function(self.device_params, *own), arrays, _MOST_ROWS)
        for column, feature in zip(self.schema.target_columns, self.schema.targets, strict=True):
            counted = column.kind != "real"
            result = result + feature.field.log_unit(read.numbers[column.name], counted)  # type: ignore[union-attr]
        return result.astype(float)

    def score(
        self, test: Source, *, weight: Hashable | None = None, seed: int = 0
    ) -> dict[str, Any]:
        """quantile_loss, crps, wasserstein and coverage90 on held-out rows.

        With several targets these are means, and "targets" holds each one's own scores.
        """
        read = self.read_rows(test, with_targets=True, unseen="missing")
        weights = weights_in(read.frame, weight)
        conditions, observed = self.encode_conditions(read), read.numbers
        sheets = {c.name: scoring.Sheet(c.name, observed[c.name], weights) for c in self._ordered}
        draws = _CRPS_DRAWS if self.model.quantile else self.config.quantile_draws
        for rows, drawn in self._draws_by_block(conditions, draws, checked_count("seed", seed)):
            if self.model.quantile:
                quantiles = self.quantile_numbers(take(conditions, rows), LEVELS)
            else:
                quantiles = {name: _empirical_quantiles(drawn[name], LEVELS) for name in sheets}
            for name, sheet in sheets.items():
                sheet.add(rows, quantiles[name], drawn[name][:, :_CRPS_DRAWS])
        return scoring.summarise(sheets)

    def stream(self, **options: Any) -> "Stream":
        """A callable that gives one draw for each call. See `jaxgen.streams.stream.Stream`."""
        from jaxgen.streams.stream import Stream

        return Stream(self, **options)

    def read_rows(
        self, source: Source | None, *, with_targets: bool = False, unseen: str = "error"
    ) -> Given:
        """The conditions in `source`, and the targets if asked, as 64-bit numbers."""
        columns = self.schema.columns if with_targets else self.schema.condition_columns
        if source is None and columns:
            names = ", ".join(str(column.name) for column in columns)
            raise InputError(f"This model needs conditions: pass given (--given) with {names}.")
        if source is None or (isinstance(source, dict) and not source):
            source = pd.DataFrame(index=[0])
        return read_given(source, columns, self.reading, unseen=unseen)

    def encode_conditions(self, rows: Given) -> Rows:
        return encode(self.schema.conditions, rows.numbers, len(rows.frame))

    def draw_numbers(self, conditions: Rows, draws: int, seed: int) -> dict[Hashable, np.ndarray]:
        """Each target's draws [rows, draws], rounded to its step."""
        parts = [drawn for _, drawn in self._draw(conditions, draws, seed)]
        return {
            column.name: _rounded(column, np.concatenate([p[column.name] for p in parts])).reshape(
                -1, draws
            )
            for column in self.schema.target_columns
        }

    def quantile_numbers(self, conditions: Rows, levels: np.ndarray) -> dict[Hashable, np.ndarray]:
        """Each ordered target's quantiles [rows, levels], rounded to its step."""
        function = self.model.quantile
        if function is None or not len(conditions.codes):
            return self._estimate(
                conditions, lambda _, __, drawn: _empirical_quantiles(drawn, levels), (len(levels),)
            )
        most = min(_MOST_ROWS, block_length(self.model.block // len(levels), self.model.block))
        found = in_blocks(
            lambda own: function(self.device_params, own, levels.astype(np.float32)),
            conditions,
            most,
        )
        numbers = self.schema.decode(found, np.random.default_rng(0))
        # Rounding error must not let a higher level have a lower quantile.
        ranks = np.argsort(np.argsort(levels))
        return {c.name: np.sort(_rounded(c, numbers[c.name]))[:, ranks] for c in self._ordered}

    def cdf_numbers(self, conditions: Rows, bounds: Numbers) -> dict[Hashable, np.ndarray]:
        """For each ordered target, P(target <= bound) [rows]; NaN where the bound is."""
        function = self.model.cdf
        if function is None or not len(conditions.codes):

            def share_below(name: Hashable, rows: slice, drawn: np.ndarray) -> np.ndarray:
                bound = bounds[name][rows, None]
                return np.mean(drawn <= bound + 1e-6 * self.schema.by_name[name].step, axis=1)

            found = self._estimate(conditions, share_below, ())
        else:
            encoded = encode(self.schema.targets, bounds, len(conditions.codes), as_bounds=True)
            shares = in_blocks(
                lambda own: function(self.device_params, *own), (conditions, encoded), _MOST_ROWS
            )
            found = dict(
                zip((f.column for f in self.schema.targets), shares.T.astype(float), strict=True)
            )
        return {
            c.name: np.where(np.isnan(bounds[c.name]), np.nan, found[c.name]) for c in self._ordered
        }

    @property
    def _ordered(self) -> list[Column]:
        columns = [column for column in self.schema.target_columns if column.kind != "category"]
        if not columns:
            raise InputError(
                "A category has no quantiles or CDF to give or to score. Use sample or log_prob."
            )
        return columns

    def cut(self, rows: Rows, n: int, seed: int) -> Draw:
        count, most = len(rows.codes), self.model.block
        width = min(1 << (n - 1).bit_length(), most)
        length = block_length(count, min(max(most // width, 1), _MOST_ROWS))
        parts = -(-n // width)  # more than one only where a block is a single row

        def block(number: int) -> Block:
            first, done = number // parts * length, number % parts * width
            source, wanted = np.arange(first, min(first + length, count)), min(width, n - done)
            return Block(
                seed_words(seed, first, done),
                (padded_rows(rows, source, length),),
                np.repeat(source, wanted),
                (slice(len(source)), slice(wanted)),
            )

        return Draw(-(-count // length) * parts, length * width, width, block)

    def _draw(self, conditions: Rows, n: int, seed: int) -> Iterator[tuple[np.ndarray, Numbers]]:
        """`n` draws for each row, in order: which row each is for, and each target's numbers."""
        rng = np.random.default_rng(seed)
        for source, rows in self.drawn(conditions, n, seed):
            yield source, {name: own.ravel() for name, own in self.schema.decode(rows, rng).items()}

    def _draws_by_block(
        self, conditions: Rows, draws: int, seed: int
    ) -> Iterator[tuple[slice, Numbers]]:
        length = block_length(_MOST_KEPT_DRAWS // draws // 2, _MOST_ROWS)
        for first in range(0, len(conditions.codes), length):
            rows = slice(first, first + length)
            yield rows, self.draw_numbers(take(conditions, rows), draws, (seed << 32) + first)

    def _estimate(
        self,
        conditions: Rows,
        statistic: Callable[[Hashable, slice, np.ndarray], np.ndarray],
        shape: tuple[int, ...],
    ) -> dict[Hashable, np.ndarray]:
        """A statistic of each row's draws, for models that have no formula for it."""
        found = {c.name: np.empty((len(conditions.codes), *shape)) for c in self._ordered}
        for rows, drawn in self._draws_by_block(conditions, self.config.quantile_draws, 0):
            for name, result in found.items():
                result[rows] = statistic(name, rows, drawn[name])
        return found


def _joined(blocks: Iterator[tuple[np.ndarray, Numbers]]) -> Iterator[tuple[np.ndarray, Numbers]]:
    for first in blocks:
        more = max(_FRAME_ROWS // len(first[0]) - 1, 0)
        sources, drawn = zip(first, *itertools.islice(blocks, more), strict=True)
        numbers = {name: np.concatenate([own[name] for own in drawn]) for name in drawn[0]}
        yield np.concatenate(sources), numbers


def _checked_levels(levels: float | Sequence[float]) -> np.ndarray:
    try:
        checked = np.array(levels, float, ndmin=1)
    except (TypeError, ValueError):
        checked = np.array([np.nan])
    if checked.ndim > 1 or not len(checked) or not np.all((checked > 0) & (checked < 1)):
        raise InputError(
            f"Levels must be numbers between 0 and 1, such as 0.1,0.9; got {levels!r}."
        )
    return checked


def _rounded(column: Column, numbers: np.ndarray) -> np.ndarray:
    return np.round(numbers / column.step) * column.step if column.step else numbers


def _empirical_quantiles(drawn: np.ndarray, levels: np.ndarray) -> np.ndarray:
    return np.sort(drawn)[:, np.maximum(np.ceil(levels * drawn.shape[1] - 1e-9).astype(int) - 1, 0)]
