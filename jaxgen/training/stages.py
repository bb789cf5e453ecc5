"""The stages that a model's training is made of: gradient, adversarial and closed form.

Stages run in a row. Each receives the `params` of those before it and adds its own.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax

from jaxgen.layout import Array, Batch, Data, Params
from jaxgen.training import batches

Init = Callable[[Array, Params, Data], Params]  # (key, params, data) -> weights
Loss = Callable[[Params, Params, Batch, Any], Array]  # (weights, params, batch, noise) -> [rows]
Noise = Callable[[Array, int], Any]  # (key, rows) -> arrays with a leading row axis
Score = Callable[[Array, Params, Params, Data], Array]  # (key, weights, params, data) -> scalar


class Schedule(NamedTuple):
    epochs: int
    steps: int  # in each epoch
    batch_size: int
    patience: int = 0  # epochs without a better score before stopping; 0 never stops early
    head_start: float = 0.0  # by how much the initial weights' score must be beaten


class ClosedForm(NamedTuple):
    """One call, `run(key, params, data) -> (params, data)`, which may also rewrite the data."""

    run: Callable[[Array, Params, Data], tuple[Params, Data]]
    traced: bool
    origin: str = ""


class Iterated(NamedTuple):
    """Epochs of the one loop. The weights with the lowest score end up in `params[name]`."""

    name: str
    init: Callable[[Array, Params, Data], Any]  # (key, params, data) -> state
    step: Callable[[Array, Any, Data], tuple[Any, Array]]  # one epoch -> (state, mean loss)
    weights: Callable[[Any], Params]  # state -> what is worth keeping
    score: Callable[[Array, Any, Data], Array] | None  # None keeps the last weights
    schedule: Schedule
    members: int | None = None  # an ensemble: its weights gain a leading axis of this length
    view: Callable[[Array, Data], Data] | None = None  # (member, data) -> that member's data
    brief: bool = False  # whether it runs for less time than it takes to compile
    origin: str = ""  # tells it from all other stages, for `programs.kept`


Stage = ClosedForm | Iterated


def closed_form(
    run: Callable[[Array, Params, Data], tuple[Params, Data]], *, traced: bool = True
) -> ClosedForm:
    """A stage without epochs. `traced=False` is for a host search around jitted scoring."""
    return ClosedForm(run, traced)


def no_noise(key: Array, rows: int) -> None:
    return None


class Descent(NamedTuple):
    weights: Params
    average: Params
    optimizer: optax.OptState
    steps: Array
    params: Params


def gradient(
    name: str,
    *,
    init: Init,
    loss: Loss,
    optimizer: optax.GradientTransformation,
    schedule: Schedule,
    noise: Noise = no_noise,
    score: Score | None = None,
    averaging: float = 0.0,
    members: int | None = None,
    view: Callable[[Array, Data], Data] | None = None,
) -> Iterated:
    """Minimise the weighted mean of a loss for each row.

    The loss is deterministic: its random inputs come from `noise`, which is drawn for a whole
    epoch at once because a draw in each step costs as much as a small network. The score
    defaults to the loss on the validation rows. `averaging` is the decay of a moving average of
    the weights, which is then what is scored and kept.
    """

    def start(key: Array, params: Params, data: Data) -> Descent:
        weights = init(key, params, data)
        average = weights if averaging else {}
        return Descent(weights, average, optimizer.init(weights), jnp.zeros(()), params)

    def descend(state: Descent, inputs: tuple[Batch, Any]) -> tuple[Descent, Array]:
        batch, draws = inputs
        weights, optimizer_state, value = _update(
            lambda weights: jnp.mean(batch.weights * loss(weights, state.params, batch, draws)),
            optimizer,
            state.weights,
            state.optimizer,
        )
        average = state.average
        if averaging:  # a short memory at first, or the initial weights would linger
            share = jnp.maximum(1 - averaging, 4 / (state.steps + 4))
            average = optax.incremental_update(weights, average, share)
        return Descent(weights, average, optimizer_state, state.steps + 1, state.params), value

    def epoch(key: Array, state: Descent, data: Data) -> tuple[Descent, Array]:
        shape = (schedule.steps, schedule.batch_size)
        state, losses = jax.lax.scan(descend, state, _epoch_inputs(key, data, noise, shape))
        return state, losses.mean()

    def kept(state: Descent) -> Params:
        return state.average if averaging else state.weights

    def validate(key: Array, state: Descent, data: Data) -> Array:
        if score is not None:
            return score(key, kept(state), state.params, data)
        valid = data.valid
        losses = loss(kept(state), state.params, valid, noise(key, len(valid.weights)))
        return batches.weighted_mean(losses, valid.weights)

    scored = validate if schedule.patience else None
    return Iterated(name, start, epoch, kept, scored, schedule, members, view)


class _Game(NamedTuple):
    generator: Params
    critic: Params
    generator_optimizer: optax.OptState
    critic_optimizer: optax.OptState


def adversarial(
    name: str,
    *,
    init: Callable[[Array, Params, Data], tuple[Params, Params]],
    generator_loss: Callable[[Params, Params, Batch, Any], Array],
    critic_loss: Callable[[Params, Params, Batch, Any], Array],
    optimizer: optax.GradientTransformation,
    schedule: Schedule,
    noise: Noise,
    score: Score,
    critic_steps: int = 1,
    constrain: Callable[[Params], Params] = lambda critic: critic,
) -> Iterated:
    """A generator against a critic; the generator is what is kept.

    Both losses take `(generator, critic, batch, noise)` and give a value for each row. Each of an
    epoch's batches trains the critic, and every `critic_steps`-th also trains the generator.
    """
    shape = (-(-schedule.steps // critic_steps), critic_steps, schedule.batch_size)

    def start(key: Array, params: Params, data: Data) -> tuple[_Game, Params]:
        generator, critic = init(key, params, data)
        return _Game(generator, critic, optimizer.init(generator), optimizer.init(critic)), params

    def train_critic(game: _Game, inputs: tuple[Batch, Any]) -> tuple[_Game, Array]:
        batch, draws = inputs
        critic, optimizer_state, value = _update(
            lambda critic: jnp.mean(
                batch.weights * critic_loss(game.generator, critic, batch, draws)
            ),
            optimizer,
            game.critic,
            game.critic_optimizer,
        )
        return game._replace(critic=constrain(critic), critic_optimizer=optimizer_state), value

    def play_round(game: _Game, inputs: tuple[tuple[Batch, Any], Any]) -> tuple[_Game, Array]:
        critic_inputs, draws = inputs
        game, losses = jax.lax.scan(train_critic, game, critic_inputs)
        batch = jax.tree.map(lambda leaf: leaf[-1], critic_inputs[0])
        generator, optimizer_state, _ = _update(
            lambda generator: jnp.mean(
                batch.weights * generator_loss(generator, game.critic, batch, draws)
            ),
            optimizer,
            game.generator,
            game.generator_optimizer,
        )
        return game._replace(generator=generator, generator_optimizer=optimizer_state), losses

    def epoch(key: Array, state: tuple[_Game, Params], data: Data) -> tuple[Any, Array]:
        critic_key, generator_key = jax.random.split(key)
        inputs = (
            _epoch_inputs(critic_key, data, noise, shape),
            batches.draw_noise(generator_key, noise, (shape[0], shape[2])),
        )
        game, losses = jax.lax.scan(play_round, state[0], inputs)
        return (game, state[1]), losses.mean()

    def validate(key: Array, state: tuple[_Game, Params], data: Data) -> Array:
        return score(key, state[0].generator, state[1], data)

    scored = validate if schedule.patience else None
    return Iterated(name, start, epoch, lambda state: state[0].generator, scored, schedule)


def _epoch_inputs(
    key: Array, data: Data, noise: Noise, shape: tuple[int, ...]
) -> tuple[Batch, Any]:
    batch_key, noise_key = jax.random.split(key)
    return batches.draw_batches(batch_key, data, shape), batches.draw_noise(noise_key, noise, shape)


def _update(
    objective: Callable[[Params], Array],
    optimizer: optax.GradientTransformation,
    weights: Params,
    optimizer_state: optax.OptState,
) -> tuple[Any, optax.OptState, Array]:
    value, gradients = jax.value_and_grad(objective)(weights)
    updates, optimizer_state = optimizer.update(gradients, optimizer_state, weights)
    return optax.apply_updates(weights, updates), optimizer_state, value
