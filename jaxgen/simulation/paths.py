"""Generates paths on the device: a loop over steps, with many paths side by side."""

import itertools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxgen.blocks import block_length, padded_rows
from jaxgen.fitted.input_model import InputModel
from jaxgen.layout import Array, Params, Rows
from jaxgen.simulation.memory import Memory, State
from jaxgen.tables.fields import Field, Normalised, Scaled
from jaxgen.training.batches import take
from jaxgen.training.devices import seed_key

_STEPS = 64  # in one call
_MOST_LANES = 1024


class Walker:
    """Feeds a one-step model its own draws. Its last condition fields are those of `memory`."""

    def __init__(self, first: InputModel, model: InputModel, memory: Memory) -> None:
        self._first, self._model, self._memory = first, model, memory
        self._feedback = [
            _feedback(feature.field, *unit)
            for feature, *unit in zip(
                model.schema.targets, memory.centres, memory.scales, strict=True
            )
        ]
        self._run = jax.jit(self._steps)

    def walk(
        self, conditions: Rows, starts: np.ndarray, lengths: np.ndarray, states: State, *seed: int
    ) -> Rows:
        """The draws of each path, one path after another.

        Path i begins in `states[i]` and runs over `lengths[i]` conditions from `starts[i]` on.
        """
        shape = (lengths.sum(), len(self._feedback))
        drawn = Rows(np.empty(shape, np.int32), np.empty(shape, np.float32))
        offsets, longest_first = np.cumsum(lengths) - lengths, np.argsort(-lengths, kind="stable")
        width = block_length(len(lengths), _MOST_LANES)
        for first in range(0, len(lengths), width):
            lanes = longest_first[first : first + width]
            state = jax.tree.map(np.float32, padded_rows(states, lanes, width))
            start, length = padded_rows((starts, lengths), lanes, width)
            fresh = int(not states.steps.any())
            bounds = sorted({0, *range(fresh, length[0], _STEPS), int(length[0])})
            for done, end in itertools.pairwise(bounds):
                params = (self._first if done < fresh else self._model).device_params
                steps = done + np.arange(_STEPS)[:, None]
                own = take(conditions, start + np.minimum(steps, length - 1))
                state, block = self._run(
                    params, seed_key(*seed, first, done), state, own, end - done
                )
                step, lane = np.nonzero(steps < np.minimum(lengths[lanes], end))
                for whole, part in zip(drawn, block, strict=True):
                    whole[offsets[lanes[lane]] + done + step] = np.asarray(part)[step, lane]
        return drawn

    def _steps(
        self, params: Params, key: Array, state: State, given: Rows, count: Array
    ) -> tuple[State, Rows]:
        def step(index: Array, carried: tuple[State, Rows]) -> tuple[State, Rows]:
            (state, block), own = carried, take(given, index)
            past = self._encode(self._memory.conditions(state, jnp))
            conditions = jax.tree.map(lambda *parts: jnp.concatenate(parts, axis=1), own, past)
            drawn = self._model.model.sample(params, jax.random.fold_in(key, index), conditions, 1)
            drawn = take(drawn, (slice(None), 0))
            values = [
                feedback(drawn.codes[:, index], drawn.values[:, index])
                for index, feedback in enumerate(self._feedback)
            ]
            block = jax.tree.map(lambda whole, part: whole.at[index].set(part), block, drawn)
            return self._memory.advance(state, jnp.stack(values, axis=1), jnp), block

        shape = (*given.codes.shape[:2], len(self._feedback))
        return jax.lax.fori_loop(
            0, count, step, (state, Rows(jnp.zeros(shape, int), jnp.zeros(shape)))
        )

    def _encode(self, past: Array) -> Rows:
        specs = [feature.field.spec for feature in self._model.schema.conditions[-past.shape[1] :]]
        continuous = np.array([spec.kind == "continuous" for spec in specs])
        missing, known = np.array([spec.size - 1 for spec in specs]), jnp.nan_to_num(past)
        codes = jnp.where(jnp.isnan(past), missing, jnp.where(continuous, 0, known.astype(int)))
        return Rows(codes, jnp.where(continuous, known, 0.0))


def _feedback(field: Field, centre: float, scale: float) -> Callable[[Array, Array], Array]:
    """From a drawn code and value to the standardised number that the user will see."""

    def standardised(numbers: Any) -> Any:
        return np.float32((numbers - centre) / scale)

    codes = np.arange(field.spec.size)
    of_code = standardised(field.decode(codes, np.zeros(len(codes)), np.random.default_rng(0)))
    if isinstance(field, Normalised):
        knots = field.knot_values, standardised(field.knot_numbers)
        return lambda code, value: jnp.interp(value, *knots)
    if not isinstance(field, Scaled):
        return lambda code, value: jnp.asarray(of_code)[code]
    ends, step = standardised(np.array([field.lowest, field.highest])), field.step / scale

    def scaled(code: Array, value: Array) -> Array:
        number = jnp.clip(standardised(field.centre) + value * (field.scale / scale), *ends)
        if step > 1e-4:
            anchor = standardised(round(centre / field.step) * field.step)
            number = anchor + jnp.round((number - anchor) / step) * step
        return jnp.where(code == 0, number, jnp.asarray(of_code)[code])

    return scaled
