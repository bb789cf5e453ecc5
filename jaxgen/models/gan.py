"""Conditional generative adversarial networks, with three losses.

A generator G(z, x) plays against a critic D(y, x), which minimises one of

    minimax:  -log s(D(y)) - log(1 - s(D(G)))      Goodfellow et al., 2014; s is the sigmoid
    clipped:  D(G) - D(y), with bounded weights    Arjovsky, Chintala and Bottou, 2017
    penalty:  D(G) - D(y) + p (|grad D| - 1)^2     Gulrajani et al., 2017

The generator minimises -log s(D(G)) in the first game and -D(G) in the others. These losses say
nothing of quality, so training stops early on a score of the draws against the validation rows.
"""

from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
from ml_collections import ConfigDict

from jaxgen import settings
from jaxgen.layout import Array, Batch, Data, Params, Rows, Spec
from jaxgen.models import deep, judges
from jaxgen.models.protocol import Model, draw_by_row
from jaxgen.nets.coding import Coding, to_gumbel, to_normal
from jaxgen.nets.heads import open_uniform
from jaxgen.nets.mlp import MLP
from jaxgen.training import stages


class _Game(NamedTuple):
    cost: Callable[[Array], Array]  # of a verdict that ought to be low
    clipped: bool = False
    penalised: bool = False


_GAMES = {
    "minimax": _Game(jax.nn.softplus),
    "clipped": _Game(lambda verdict: verdict, clipped=True),
    "penalty": _Game(lambda verdict: verdict, penalised=True),
}


class _Noise(NamedTuple):
    latent: Array
    gumbel: Array  # added to the logits, so that their largest is a draw from their softmax
    blend: Array  # where between a real and a generated row the penalty is taken


def build(config: ConfigDict, spec: Spec, judge: judges.Judge | None = None) -> Model:
    deep.require(config, "clip")
    given, coding = Coding(spec.conditions), Coding(spec.targets)
    game, sampled = settings.choice(config, "loss", _GAMES), deep.draws_codes(config)
    generator, critic = MLP(config.generator_widths, coding.width), MLP(config.critic_widths, 1)
    judge = judge or judges.for_spec(spec)

    def noise(key: Array, rows: int) -> _Noise:
        latent = config.latent_size
        uniforms = open_uniform(key, (rows, latent + 1 + coding.slots * sampled))
        gumbel = to_gumbel(uniforms[:, latent + 1 :]) if sampled else None
        return _Noise(to_normal(uniforms[:, :latent]), gumbel, uniforms[:, latent : latent + 1])

    def outputs(weights: Params, x: Array, draws: _Noise) -> tuple[Array, Array]:
        values, logits = coding.split(deep.run_mlp(generator, weights, [x, draws.latent]))
        return values, logits + draws.gumbel if sampled else logits

    def generate(weights: Params, x: Array, draws: _Noise) -> Array:
        values, logits = outputs(weights, x, draws)
        if not coding.slots:
            return values
        slots, one_hot = coding.softmax(logits)
        if sampled:  # the critic sees the drawn codes, and the gradient is that of their softmax
            slots += jax.lax.stop_gradient(one_hot - slots)
        return jnp.concatenate([values, slots], axis=1)

    def verdict(weights: Params, x: Array, y: Array) -> Array:
        return deep.run_mlp(critic, weights, [x, y])[:, 0]

    def generator_loss(ours: Params, theirs: Params, batch: Batch, draws: _Noise) -> Array:
        x = given.encode(batch.conditions)
        return game.cost(-verdict(theirs, x, generate(ours, x, draws)))

    def critic_loss(theirs: Params, ours: Params, batch: Batch, draws: _Noise) -> Array:
        x, real = given.encode(batch.conditions), coding.encode(batch.targets)
        fake = generate(theirs, x, draws)
        both = verdict(ours, jnp.concatenate([x, x]), jnp.concatenate([fake, real]))
        loss = game.cost(both[: len(x)]) + game.cost(-both[len(x) :])
        if game.penalised:
            # Over the conditions too: held at 1 along a lone target, a slope could never turn.
            between = fake + draws.blend * (real - fake)
            slopes = jax.grad(lambda *both: verdict(ours, *both).sum(), (0, 1))(x, between)
            steepness = jnp.sqrt(jnp.sum(jnp.concatenate(slopes, axis=1) ** 2, axis=1) + 1e-12)
            loss += config.penalty * (steepness - 1) ** 2
        return loss

    def constrain(weights: Params) -> Params:
        if not game.clipped:
            return weights
        return jax.tree.map(lambda leaf: jnp.clip(leaf, -config.clip, config.clip), weights)

    def init(key: Array, params: Params, data: Data) -> tuple[Params, Params]:
        weights = deep.init_mlps(
            key,
            generator=(generator, given.width + config.latent_size),
            critic=(critic, given.width + coding.width),
        )
        start = coding.marginal_outputs(data.train) * sampled
        return deep.with_bias(generator, weights["generator"], start), constrain(weights["critic"])

    @draw_by_row
    def sample(params: Params, key: Array, conditions: Rows) -> Rows:
        x = given.encode(conditions)
        return coding.decode(*outputs(params["gan"], x, noise(key, len(x))))

    def score(key: Array, weights: Params, params: Params, data: Data) -> Array:
        return judge(sample, {**params, "gan": weights}, key, data)

    plan = deep.schedule(config, spec, config.latent_size + coding.slots)
    stage = stages.adversarial(
        "gan",
        init=init,
        generator_loss=generator_loss,
        critic_loss=critic_loss,
        optimizer=deep.optimizer(config, plan.epochs * plan.steps),
        schedule=plan,
        noise=noise,
        score=score,
        critic_steps=config.critic_steps,
        constrain=constrain,
    )
    return Model((stage,), sample, block=deep.rows_at_once(given.width + coding.width))
