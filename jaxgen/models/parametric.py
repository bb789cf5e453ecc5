"""`parametric`: the classic input model, one distribution family for each target.

It ignores the conditions, and targets are independent. The choice is made on the host (see
`families`). The winner is then tabulated against normal scores, so that one small program draws
from any family; the table ends where a 32-bit uniform does.
"""

import functools

import jax
import jax.numpy as jnp
import numpy as np
from jax.scipy.special import ndtr, ndtri
from ml_collections import ConfigDict
from scipy import special

from jaxgen.errors import InputError, unknown
from jaxgen.layout import Array, Data, Params, Rows, Spec
from jaxgen.models import families
from jaxgen.models.families import COUNTS, FAMILIES, Choice
from jaxgen.models.protocol import Model
from jaxgen.nets.heads import open_uniform
from jaxgen.training import stages

KNOTS = 1024
_REACH = 5.5  # the table's largest normal score
_NARROW = 1e-5  # an interval this wide stands in for a density


def build(config: ConfigDict, spec: Spec) -> Model:
    for name in config.families:
        if name not in FAMILIES:
            raise unknown("family", name, FAMILIES)
    if config.encoding.targets != "standard" or config.encoding.continuous:
        raise InputError("Model 'parametric' needs the standard encoding of its targets.")
    fit = functools.partial(_fit, config.families or FAMILIES, spec)
    return Model(
        stages=(stages.closed_form(fit, traced=False),),
        sample=_sample,
        quantile=_quantile,
        cdf=_cdf,
        log_prob=_log_prob,
        block=65_536,
    )


def _fit(
    names: tuple[str, ...], spec: Spec, key: Array, params: Params, data: Data
) -> tuple[Params, Data]:
    train, support = jax.device_get((data.train, data.support))
    real = train.weights > 0
    weights = train.weights[real].astype(float)
    codes = max(field.size for field in spec.targets)
    each = []
    for index, field in enumerate(spec.targets):
        values = train.targets.values[real, index].astype(float)
        ends = (float(part[index]) for part in (support.step, support.lower))
        totals = np.bincount(train.targets.codes[real, index], weights, codes)
        fitted = _fit_target(names, values, weights, *ends)
        each.append({**fitted, "shares": totals / totals.sum(), "numeric": field.size == 1})
    stacked = {name: np.array([own[name] for own in each]) for name in each[0]}
    return {name: own.astype(np.float32) for name, own in stacked.items()}, data


def _fit_target(
    names: tuple[str, ...], values: np.ndarray, weights: np.ndarray, step: float, lower: float
) -> Params:
    """The table in the units of `values`, and the choice with the data's zero as its origin."""
    nonnegative = bool(np.isfinite(lower))
    zero = lower + step / 2 if nonnegative else 0.0
    if np.ptp(values) == 0:  # a constant, or a category
        scores, knots = np.array([-_REACH, _REACH]), values[0] + np.array([-1e-7, 0.0])
        choice = Choice("uniform", (values[0] - zero, 0.0))
    else:
        shifted = values - zero
        if nonnegative:
            shifted = np.where(shifted < step / 2, 0.0, shifted)
        found = families.choose(shifted, weights, step, nonnegative, names)
        if found is None:
            raise InputError(
                f"None of the families {', '.join(names)} suits the target's values. "
                "Name more in the setting families, or leave it empty."
            )
        choice = found
        if choice.family in COUNTS:
            scores, knots = _count_table(choice, step)
        else:
            scores, knots = _continuous_table(choice, step, nonnegative, 1e-6 * (1 + abs(zero)))
        knots = knots + zero
    return {
        "scores": np.pad(scores, (0, KNOTS - len(scores)), mode="edge"),
        "knots": np.pad(knots, (0, KNOTS - len(knots)), mode="edge"),
        "step": step,
        "family": FAMILIES.index(choice.family),
        "arguments": np.pad(choice.arguments, (0, 3 - len(choice.arguments))),
        "zeros": choice.zeros,
    }


def _scores(levels: np.ndarray) -> np.ndarray:
    return np.clip(special.ndtri(levels), -_REACH, _REACH)


def _count_table(choice: Choice, step: float) -> tuple[np.ndarray, np.ndarray]:
    """Knots half-way between counts, so that rounding gives each its exact probability."""
    distribution = choice.frozen()
    first, last = distribution.ppf(special.ndtr([-_REACH, _REACH]))
    counts = np.unique(np.round(np.linspace(first - 1, last, KNOTS)))
    return _scores(distribution.cdf(counts)), (counts + 0.5) * step


def _continuous_table(
    choice: Choice, step: float, nonnegative: bool, slack: float
) -> tuple[np.ndarray, np.ndarray]:
    scores = np.linspace(-_REACH, _REACH, KNOTS - 2)
    levels = special.ndtr(scores)
    knots = np.clip(choice.frozen().ppf(levels), -1e18, 1e18)
    if nonnegative:
        knots = np.maximum(knots, 0.51 * step)
    if not choice.zeros:
        return scores, knots
    # The zeros lie just below the bound, to which decoding clips them exactly.
    levels = np.r_[0.0, choice.zeros, choice.zeros + (1 - choice.zeros) * levels]
    return _scores(levels), np.r_[-2 * slack, -slack, knots]


def _inverse(params: Params, levels: Array) -> Rows:
    """Each target's value and code at `levels` [n, targets]."""

    def of_target(own: Params, level: Array) -> Rows:
        code = jnp.searchsorted(jnp.cumsum(own["shares"])[:-1], level)
        return Rows(code, jnp.interp(ndtri(level), own["scores"], own["knots"]))

    return jax.vmap(of_target, (0, 1), 1)(params, levels)


def _sample(params: Params, key: Array, conditions: Rows, draws: int) -> Rows:
    rows, count = len(conditions.codes), len(params["step"])
    drawn = _inverse(params, open_uniform(key, (rows * draws, count)))
    return jax.tree.map(lambda leaf: leaf.reshape(rows, draws, count), drawn)


def _quantile(params: Params, conditions: Rows, levels: Array) -> Rows:
    found = _inverse(params, jnp.tile(levels[:, None], (1, len(params["step"]))))
    rows = len(conditions.codes)
    return jax.tree.map(lambda leaf: jnp.broadcast_to(leaf, (rows, *leaf.shape)), found)


def _score_at(own: Params, values: Array) -> Array:
    return jnp.interp(values, own["knots"], own["scores"], left=-jnp.inf, right=jnp.inf)


def _cdf(params: Params, conditions: Rows, bounds: Rows) -> Array:
    return ndtr(jax.vmap(_score_at, (0, 1), 1)(params, bounds.values))


def _log_prob(params: Params, conditions: Rows, targets: Rows) -> Array:
    def of_target(own: Params, codes: Array, values: Array) -> Array:
        width = jnp.maximum(own["step"], _NARROW)
        start, end = (_score_at(own, values + side * width) for side in (-0.5, 0.5))
        mass = jnp.where(start > 0, ndtr(-start) - ndtr(-end), ndtr(end) - ndtr(start))
        # Across a narrow interval that difference is rounding error, and the slope is not.
        after = jnp.clip(jnp.searchsorted(own["knots"], values), 1, KNOTS - 1)
        slope = jnp.diff(own["scores"])[after - 1] / jnp.diff(own["knots"])[after - 1]
        density = jax.scipy.stats.norm.pdf(start) * slope
        number = jnp.where(end - start < 0.002, density, mass / width)
        return jnp.log(jnp.where(own["numeric"] > 0, number, own["shares"][codes]))

    return jax.vmap(of_target, (0, 1, 1), 1)(params, *targets).sum(axis=1)
