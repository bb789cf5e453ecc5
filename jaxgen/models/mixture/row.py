"""The quantiles of `mixture` for one row of conditions and one target, in NumPy.

A simulation asks for one row at a time, and there a jitted call costs several times its arithmetic.
This follows `networks.member_forecast` and `forecast.quantile` with all that is constant folded
into a few tables. A test holds the two to the same answers.
"""

import bisect
import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from ml_collections import ConfigDict

from jaxgen.layout import UNKNOWN, Params, Spec
from jaxgen.models.mixture import additive, neighbours
from jaxgen.models.mixture.networks import GATE_GAIN, GATE_START
from jaxgen.models.mixture.parts import make_parts
from jaxgen.models.mixture.roots import LogisticSum
from jaxgen.nets.encodings import slot_offsets, smooth_basis

Row = Sequence[tuple[int, float]]  # the code and value of each condition field

_GELU = math.sqrt(2 / math.pi)
# Pre-activations are kept at this many times their size, and activations at twice that, which
# spares gelu two of its eight operations.
_STRETCH = (0.044715 * _GELU) ** (1 / 3)
_UNCLIPPED = 300.0  # exp of it is still finite


class MixtureRow:
    """Values are rounded to 32 bits, which hides how each was found."""

    def __init__(self, config: ConfigDict, spec: Spec, params: Params) -> None:
        networks, shape = params["networks"], (config.members, 1, config.width)
        self._first, self._units = _FirstLayer(config, spec, params), config.members * config.width
        self._grids = _Grids(params) if _uses_grids(params) else None
        self._gelu = [np.full(shape, c, np.float32) for c in (_GELU / _STRETCH, 1)]
        hidden = [networks[f"MLP_{layer}"]["Dense_0"] for layer in range(config.depth - 1)]
        self._hidden = [(own["kernel"] / 2, _STRETCH * own["bias"][:, None]) for own in hidden]
        self._head, self._continuous = (
            _Head(config, spec, params),
            spec.targets[0].kind == "continuous",
        )
        self._warp = _Warp(**{k: float(v[0]) for k, v in params["additive"]["warp"].items()})
        support = {name: own[0].astype(float) for name, own in params["support"].items()}
        self._ends = [self._warp.forward(float(support[end])) for end in ("lower", "upper")]
        self._places = np.array([self._warp.forward(mass) for mass in support["masses"][1:]])

    def pair(self, row: Row, low: float, high: float) -> tuple[list[int], list[float]]:
        """The codes and values at two levels that are close together."""
        probs, numbers = self._forecast(row)
        codes, levels = [0, 0], [low, high]
        if len(probs) > 1:
            codes, levels = (own.tolist() for own in self._split(probs, numbers, np.array(levels)))
        values, near = [0.0, 0.0], None
        for index in (0, 1):
            if self._continuous and not codes[index]:
                near = numbers.solve(levels[index], near)
                values[index] = float(np.float32(self._warp.inverse(near[0])))
        return codes, values

    def quantiles(self, row: Row, levels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        probs, numbers = self._forecast(row)
        codes, values = np.zeros(len(levels), int), np.zeros(len(levels), np.float32)
        if len(probs) > 1:
            codes, levels = self._split(probs, numbers, levels)
        if self._continuous:
            values[codes == 0] = self._warp.inverses(numbers.solve_all(levels[codes == 0]))
        return codes, values

    def _split(
        self, probs: Any, numbers: LogisticSum, levels: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """The code at each level and, where that is 0, the level among the ordinary values."""
        if not self._continuous:
            return probs.cumsum()[:-1].searchsorted(levels), levels
        passed = np.concatenate([[0.0], probs[1:].cumsum()])
        starts = passed[:-1] + probs[0] * numbers.cdf(self._places)
        index = (starts + probs[1:]).searchsorted(levels)
        hit = starts.searchsorted(levels) > index
        return (index + 1) * hit, (levels - passed[index]) / max(probs[0], 1e-30)

    def _forecast(self, row: Row) -> tuple[Any, LogisticSum]:
        """The probability of each code, and the distribution of the warped ordinary value."""
        first = self._first(row)
        hidden = first[: self._units]
        local = self._grids(first[self._units : -1], hidden) if self._grids else None
        hidden = self._activate(hidden.reshape(self._gelu[0].shape))
        for kernel, bias in self._hidden:
            hidden += self._activate(hidden @ kernel + bias)
        probs, *components = self._head(hidden, first.item(-1), local)
        return probs, LogisticSum(*components, *self._ends)

    def _activate(self, x: np.ndarray) -> np.ndarray:
        linear, one = self._gelu
        result = x * x
        result += linear
        result *= x
        np.tanh(result, result)
        result += one
        result *= x
        return result


class _FirstLayer:
    """All members' first pre-activations, the grids' point and the additive mean, as a sum of rows.

    A code picks a row. But for its tanh, a value enters piecewise linearly, so it needs three.
    """

    def __init__(self, config: ConfigDict, spec: Spec, params: Params) -> None:
        parts, fitted, networks = make_parts(config, spec), params["additive"], params["networks"]
        layout, coded = parts.design, parts.coded.tolist()
        count, ramps = len(layout.continuous), layout.ramps
        kernel = np.concatenate(list(networks["Dense_0"]["kernel"]), axis=1)
        of_tanh, of_ramps, of_mean = np.split(kernel, [count, count * (1 + ramps)])
        of_mean = of_mean[0] / params["mean_scale"]
        of_curves, of_codes = np.split(fitted["coefficients"][0], [count * (1 + ramps)])
        waves = additive.waves(ramps)
        blocks: list[np.ndarray] = []

        axes = np.eye(count + len(coded), count + len(coded) + parts.rotated)
        rotation = params.get("rotation", np.zeros((count, 0)))
        of_rotation = np.pad(rotation, ((0, 0), (len(axes), 0)))

        def add(hidden: np.ndarray, means: np.ndarray, point: Any = 0.0) -> int:
            point = np.broadcast_to(point, (len(means), axes.shape[1]))
            blocks.append(np.c_[_STRETCH * (hidden + means[:, None] * of_mean), point, means])
            return sum(map(len, blocks[:-1]))

        bias = networks["Dense_0"]["bias"].ravel() - params["mean_centre"] * of_mean
        add(bias[None], fitted["intercept"], UNKNOWN * axes[count:].sum(axis=0))
        self._numbers, self._codes = [], []
        for index, (field, knots) in enumerate(
            zip(layout.continuous, fitted["knots"], strict=True)
        ):
            corners, steps = _corners(knots)
            own = of_curves.reshape(count, -1)[index]
            hidden = config.ramp_gain * steps @ of_ramps[index * ramps : (index + 1) * ramps]
            start = add(4 * of_tanh[index : index + 1], np.zeros(1), 4 * of_rotation[index])
            ranks = (steps + 0.5).sum(axis=1) / max(np.sum(np.diff(knots) > 0), 1)
            add(hidden, corners * own[0] + steps @ waves @ own[1:], np.outer(ranks, axes[index]))
            lengths = np.r_[np.diff(corners[:-1]), 1.0]
            self._numbers.append((int(field), start, corners[:-1].tolist(), lengths.tolist()))

        if coded:
            fields = [spec.conditions[index] for index in coded]
            table = _slot_table(networks["SlotTable_0"], fields, params["input_trust"])
            slots = np.split(np.concatenate(list(table), axis=1), slot_offsets(fields)[1:-1])
            effects = np.split(of_codes, slot_offsets(layout.coded_fields)[1:])
            means = dict(zip(layout.coded, effects, strict=False))
            for field, hidden, axis in zip(coded, slots, axes[count:], strict=True):
                point = np.outer(np.arange(len(hidden)) - UNKNOWN, axis)
                start = add(hidden, means.get(field, np.zeros(len(hidden))), point)
                self._codes.append((field, start))
        self._table = np.concatenate(blocks, dtype=np.float32)

    def __call__(self, row: Row) -> np.ndarray:
        picked = [0, *[start + row[field][0] for field, start in self._codes if row[field][0] >= 0]]
        weights = [1.0] * len(picked)
        for field, start, corners, lengths in self._numbers:
            value = row[field][1]
            value = (
                corners[0] if value < corners[0] else corners[-1] if value > corners[-1] else value
            )
            after = bisect.bisect(corners, value)
            share = (value - corners[after - 1]) / lengths[after - 1]
            picked += start, start + after, start + after + 1
            weights += math.tanh(value / 4), 1 - share, share
        return np.array(weights, np.float32).dot(self._table.take(picked, 0))


def _corners(knots: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Where `encodings.ramps` of `additive.bounded_values` bend, and the centred ramps there."""
    margin, rise = (knots[-1] - knots[0]) / 2, np.diff(knots)
    ends = knots[0] - margin, knots[-1] + margin
    corners = np.unique(
        np.clip(np.r_[ends, knots[0] - rise[0], knots, knots[-1] + rise[-1]], *ends)
    )
    corners = np.r_[corners, corners[-1]]  # so that the last corner also starts a segment
    climbed, ramp = (
        (corners[:, None] - knots[:-1]) / np.where(rise > 0, rise, np.inf),
        np.arange(len(rise)),
    )
    return corners, np.clip(climbed, -1.0 * (ramp == 0), 1.0 + (ramp == ramp[-1])) - 0.5


def _slot_table(weights: Params, fields: Sequence[Any], trust: np.ndarray) -> np.ndarray:
    """[members, slots, width], as `SlotTable` gives."""
    table = weights["own"] * trust[:, None]
    return table + smooth_basis(fields) @ weights["smooth"] if "smooth" in weights else table


def _uses_grids(params: Params) -> bool:
    return "grids" in params and params["grids"]["count"][0] > 0


class _Grids:
    """`Parts.surroundings`, with all grids at once."""

    def __init__(self, params: Params) -> None:
        fitted, count = params["grids"], params["grids"]["count"][0]
        grids = {name: own[0, :count] for name, own in fitted["grids"].items()}
        self._steps, self._offsets = grids["steps"], grids["offsets"]
        self._multipliers, self._table = grids["multipliers"], grids["table"].ravel()
        cells = grids["table"].shape[1]
        self._starts = np.arange(0, self._table.size, cells)
        self._shift = np.full(count, 33 - cells.bit_length(), np.uint32)
        self._waves, self._each = None, np.ones(count, np.float32)
        if "neighbours" in fitted and fitted["neighbours"]["count"][0]:
            self._waves = fitted["neighbours"]["table"][0].reshape(-1, neighbours.WAVES)
            self._centre = params["neighbours"]["centre"][0]
            self._gain = params["neighbours"]["gain"][0] / 4
            kernels = params["networks"]["Dense_0"]["kernel"][:, -neighbours.INPUTS :]
            self._kernel = 4 * _STRETCH * np.hstack(kernels)

    def __call__(self, point: np.ndarray, hidden: np.ndarray) -> float:
        """The local effect. What the neighbours say is added to the pre-activations `hidden`."""
        steps = self._steps * point
        steps += self._offsets
        mixed = np.vecdot(np.floor(steps, steps).astype(np.int32), self._multipliers)
        places = (mixed.view(np.uint32) >> self._shift) + self._starts
        local = float(np.add.reduce(self._table.take(places)))
        if self._waves is not None:
            weight, *sums = self._each.dot(self._waves.take(places, 0)).tolist()
            weight += neighbours.LEAST_WEIGHT
            inputs = np.array([math.log(weight), *[own / weight for own in sums], local], "f")
            inputs -= self._centre
            inputs *= self._gain
            hidden += np.tanh(inputs, inputs).dot(self._kernel)
        return local


class _Head:
    """From the last activations to the code probabilities, and all members' components in a row."""

    def __init__(self, config: ConfigDict, spec: Spec, params: Params) -> None:
        networks, count, gain = params["networks"], config.components, config.shape_gain
        dense = networks["Dense_1"]
        both = np.concatenate([dense["kernel"], dense["bias"][:, None]], axis=1)
        shift, zoom, mix, moves, widen, blend = np.split(both, np.cumsum([1, 1] + 3 * [count]), -1)
        # The log-odds of the network's own centre against that of the grids.
        gate = -GATE_GAIN * blend[..., :1] if _uses_grids(params) else np.zeros_like(shift)
        gate[:, -1] -= GATE_START
        moves, widen = gain * moves, gain * widen
        moves[:, -1] += params["shape"]["centres"][0]
        widen[:, -1] += params["shape"]["log_scales"][0]
        table = networks["CodeHead_0"]["SlotTable_0"]
        codes = np.roll(_slot_table(table, spec.targets, params["output_trust"]), -1, -1).mT
        codes[:, -1] += params["log_totals"]
        both = np.concatenate([moves, shift, zoom, widen, gain * mix, gate, codes], axis=-1)
        self._kernel = np.ascontiguousarray(both[:, :-1] / (2 * _STRETCH), np.float32)

        # Flat arrays of one length are the quickest, so shift and zoom repeat for each component.
        places = np.arange(both[:, -1].size).reshape(config.members, -1)
        *parts, of_codes = np.split(places, np.cumsum([count, 1, 1, count, count, 1]), axis=1)
        parts = [np.broadcast_to(part, (config.members, count)) for part in parts]
        self._order = np.concatenate([*parts, of_codes], axis=None)
        self._bias, self._size = both[:, -1].take(self._order).astype(float), parts[0].size
        lengths = [self._size, self._size, 2 * self._size + of_codes.size]
        self._least = np.repeat([-8.0, -7.0, -_UNCLIPPED], lengths)
        self._most = np.repeat([4.0, 4.0, _UNCLIPPED], lengths)
        self._totals = np.kron(np.eye(config.members), np.full((count, count), config.members))
        self._members, self._floor = config.members, np.full(self._size, 1e-4)
        self._one = np.ones(self._size)

    def __call__(self, hidden: np.ndarray, mean: float, local: float | None) -> tuple[Any, ...]:
        outputs, size = (hidden @ self._kernel).take(self._order) + self._bias, self._size
        positive = np.exp(np.minimum(np.maximum(outputs[2 * size :], self._least), self._most))
        zoom, weights = positive[:size], positive[2 * size : 3 * size]
        weights /= self._totals.dot(weights)
        probs: Any = (1.0,)
        if len(positive) > 4 * size + self._members:
            codes = positive[4 * size :].reshape(self._members, -1)
            codes /= np.add.reduce(codes, 1, keepdims=True)
            probs = np.add.reduce(codes) / self._members
            weights *= (codes[:, 0] / probs[0]).repeat(size // self._members)
        shift = outputs[size : 2 * size]
        if local is not None:
            shift += (local - shift) / (positive[3 * size : 4 * size] + self._one)
        centres = outputs[:size] * zoom + shift + mean
        return probs, weights, centres, positive[size : 2 * size] * zoom + self._floor


class _Warp:
    """`nets.warp.Warp` in 64 bits."""

    def __init__(self, centre: float, scale: float, least: float, most: float, gain: float) -> None:
        self._centre, self._scale, self._gain, self._range = centre, scale, gain, (least, most)
        self._low, self._high = self.forward(least), self.forward(most)

    def forward(self, value: float) -> float:
        inside = min(max(value, self._range[0]), self._range[1])
        straight = (value - inside) / math.hypot(inside - self._centre, self._scale)
        return self._gain * (math.asinh((inside - self._centre) / self._scale) + straight)

    def inverse(self, warped: float) -> float:
        return self._inverse(warped, min(max(warped, self._low), self._high), math)

    def inverses(self, warped: np.ndarray) -> np.ndarray:
        return self._inverse(warped, np.clip(warped, self._low, self._high), np)

    def _inverse(self, warped: Any, inside: Any, maths: Any) -> Any:
        angle, beyond = inside / self._gain, (warped - inside) / self._gain
        return self._centre + self._scale * (maths.sinh(angle) + beyond * maths.cosh(angle))
