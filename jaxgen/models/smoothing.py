"""Reweights a survey so that the margins of its long ordered fields lose their sampling noise.

An age pyramid is smooth, and a sample's is ragged. The square roots of the counts have a known
noise, so an empirical Bayes filter can tell how much of each wave in them is real. A margin with
heaps, such as 52 weeks worked, is left alone. As weights, the result also corrects every field that
depends on the smoothed one.
"""

from collections.abc import Sequence

import jax
import jax.numpy as jnp
import numpy as np

from jaxgen.layout import Array, FieldSpec

_FEWEST_LEVELS, _MOST_LEVELS = 17, 256
_CLEAR = 3.0  # standard errors past which a wave or a level is kept, whatever the others show
# Beside noise. A rougher margin has heaps; a smoother one is of bins that were cut to equal mass.
_LEAST_ROUGH, _MOST_ROUGH = 0.5, 2.5
_MOST_CHANGE = 2.0  # of a row's weight


def smoothed_weights(
    fields: Sequence[FieldSpec], codes: Array, weights: Array, effects: Array
) -> Array:
    """`effects` says for each field how many rows are worth one.

    A survey with weights of its own keeps them: they have mostly been fitted to known margins.
    """
    levels = np.array([(own.size - own.missing) * (own.kind == "ordinal") for own in fields])
    long = np.flatnonzero((levels >= _FEWEST_LEVELS) & (levels <= _MOST_LEVELS))
    if not len(long):
        return weights
    room = levels[long].max()
    bases = np.stack([_cosines(count, room) for count in levels[long]])

    def reweight(weights: Array, field: tuple[Array, ...]) -> tuple[Array, None]:
        own, basis, effect = field
        real = basis[0] > 0
        counts = jnp.zeros(room).at[own].add(weights / effect, mode="drop") * real
        smooth = _denoised(counts, basis) * real
        ratios = (smooth + 1e-9) / (counts + 1e-9) * (counts.sum() + 1e-9) / (smooth.sum() + 1e-9)
        ratios = jnp.where(real, jnp.clip(ratios, 1 / _MOST_CHANGE, _MOST_CHANGE), 1.0)
        return weights * ratios.at[own].get(mode="fill", fill_value=1.0), None

    smoothed = jax.lax.scan(reweight, weights, (codes.T[long], bases, effects[long]))[0]
    return jnp.where(jnp.all((weights == 0) | (weights == weights.max())), smoothed, weights)


def _cosines(levels: int, room: int) -> np.ndarray:
    """[waves, levels], orthonormal and from slow to fast, padded with zeros."""
    basis = np.cos(np.pi * np.outer(np.arange(levels), np.arange(levels) + 0.5) / levels)
    return np.pad(np.float32(basis / np.linalg.norm(basis, axis=1)[:, None]), (0, room - levels))


def _denoised(counts: Array, basis: Array) -> Array:
    roots = 2 * jnp.sqrt(counts + 3 / 8)  # their noise has variance 1 (Anscombe, 1948)
    waves = jnp.matmul(basis, roots, precision="highest")
    frequency, real = np.arange(len(waves)), jnp.any(basis != 0, axis=1)
    fast = real & (3 * frequency > real.sum())
    roughness = jnp.sum(fast * waves**2) / fast.sum()
    # The true margin's waves shrink with the cube of their frequency, from an unknown size.
    trends = np.float32(np.exp(np.linspace(-2, 16, 19))[:, None] / frequency[1:] ** 3.0)
    variances = trends + jnp.maximum(roughness, 1.0)
    misfits = jnp.sum(real[1:] * (jnp.log(variances) + waves[1:] ** 2 / variances), axis=1)
    noise_shares = jnp.append(0.0, jax.nn.softmax(-misfits / 2) @ (1 / variances))
    noise = jnp.matmul(waves * noise_shares * _doubt(waves), basis, precision="highest")
    smooth = jnp.maximum((roots - noise * _doubt(noise)) ** 2 / 4 - 3 / 8, 0.0)
    return jnp.where((roughness > _LEAST_ROUGH) & (roughness < _MOST_ROUGH), smooth, counts)


def _doubt(deviations: Array) -> Array:
    """1 for what may be noise, falling to 0 for what is clearly more."""
    return jnp.minimum((_CLEAR / (jnp.abs(deviations) + 1e-9)) ** 4, 1.0)
