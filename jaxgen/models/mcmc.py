"""`mcmc` and `mcmc_bayesian`: Gibbs sampling from the sample's own counts (Farooq et al., 2013).

A sweep redraws each attribute in turn, in proportion to the weight of the training rows that match
all the other attributes, plus a pseudocount for every value. Numbers are matched by bin. Without a
pseudocount a chain never leaves the sample's patterns, and gives a training row of its pattern.

Matching patterns are found in constant time. A pattern's hash is the sum of a random number for
each of its codes, so leaving an attribute out is one subtraction, and a table holds every pattern
under each of those partial hashes. With 64 bits, a false match is too rare to matter.
"""

import functools
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from ml_collections import ConfigDict

from jaxgen.errors import InputError
from jaxgen.layout import Array, Batch, Data, Params, Rows, Spec, padded_size
from jaxgen.models import binning
from jaxgen.models.batch_sizes import power_of_two_within
from jaxgen.models.protocol import Model, draw_by_row
from jaxgen.models.resampling import pick_rows, real_rows, running_total
from jaxgen.training import stages

_MAX_ENTRIES = 1 << 24  # training rows times attributes, at 16 bytes each
_ENTRIES_AT_ONCE = 1 << 15
_NO_PATTERN = np.uint32(2**31 - 1)


class _State(NamedTuple):
    hash: Array  # uint32 [2]
    codes: Array
    pattern: Array  # which one the codes are, as long as there is no pseudocount


def build(config: ConfigDict, spec: Spec) -> Model:
    binning.check_coded(spec.targets)
    if config.thinning < 1:
        raise InputError("Setting thinning must be a whole number of at least 1.")
    count = len(spec.targets)

    def fit(key: Array, params: Params, data: Data) -> tuple[Params, Data]:
        return _index(config, spec, real_rows(data, _MAX_ENTRIES // count)), data

    def draw(params: Params, key: Array, conditions: Rows) -> Rows:
        chain_key, key = jax.random.split(key)
        drawn = _run_chains(config, params, chain_key, len(conditions.codes))
        if config.pseudocount:
            codes = binning.to_levels(params, key, drawn.T).T
        else:
            picked = binning.pick_within(key, params["row_running"], params["row_bounds"], drawn)
            codes = params["rows"][picked]
        return Rows(codes, jnp.zeros(codes.shape))

    # A chain lasts for one block, so only few chains are worth a long one.
    longest = min(1 << 17, power_of_two_within(_MAX_ENTRIES // count))
    block = longest if config.chains < longest else min(longest, 1 << 13)
    return Model((stages.closed_form(fit, traced=False),), draw_by_row(draw), block=block)


def _index(config: ConfigDict, spec: Spec, train: Batch) -> Params:
    """The sample's distinct patterns, the table that finds them, and the way back to values."""
    binned = binning.to_bins(spec.targets, train, config.bin_cells)
    sizes = np.array(binned.sizes, np.int32)
    offsets = np.cumsum(sizes, dtype=np.int32) - sizes
    numbers = np.random.default_rng(0).integers(1 << 32, size=(sizes.sum(), 2), dtype=np.uint32)
    hashes = numbers[offsets + binned.codes].sum(axis=1, dtype=np.uint32)
    _, first, which, counts = np.unique(
        hashes.view(np.uint64)[:, 0], return_index=True, return_inverse=True, return_counts=True
    )
    patterns, weights = binned.codes[first], np.bincount(which, train.weights)
    partial = hashes[first, None] - numbers[offsets + patterns]
    params = _table(partial, weights, config.pseudocount * sizes) | {
        "patterns": patterns,
        "running": running_total(weights),
        "numbers": numbers,
        "offsets": offsets,
        "sizes": sizes,
    }
    if config.pseudocount:
        return params | binned.params
    order = np.argsort(which, stable=True)
    return params | {
        "rows": train.targets.codes[order],
        "row_running": running_total(train.weights[order]),
        "row_bounds": np.r_[0, np.cumsum(counts)].astype(np.int32),
    }


def _table(partial: np.ndarray, weights: np.ndarray, priors: np.ndarray) -> Params:
    """Entries (hash, hash, pattern, share), in buckets by the top bits of the second hash.

    Entries of one partial hash lie together. Each one's share, of 2^32, is that of its pattern and
    those before it; what the last leaves over belongs to the pseudocounts.
    """
    keys = partial.reshape(-1, 2).view(np.uint64)[:, 0]
    order = np.argsort(keys, stable=True)
    pattern, field = np.divmod(order, len(priors))
    _, first, group = np.unique(keys[order], return_index=True, return_inverse=True)
    running = np.cumsum(weights[pattern])
    running -= (running - weights[pattern])[first][group]
    totals = running[np.r_[first[1:], len(order)] - 1][group] + priors[field]
    hashes = partial.reshape(-1, 2)[order]
    shares = np.nan_to_num(running / totals, nan=1.0) * (2**32 - 1)
    entries = np.c_[hashes, pattern.astype(np.uint32), shares.astype(np.uint32)]
    bits = len(order).bit_length()
    filled = np.bincount(hashes[:, 1] >> (32 - bits), minlength=1 << bits)
    window = padded_size(int(filled.max()), bits=2)
    return {
        "entries": np.pad(entries, ((0, window), (0, 0))),
        "bucket_starts": (np.cumsum(filled) - filled).astype(np.int32),
        "window": np.zeros(window, bool),  # its length is that of the fullest bucket
    }


def _run_chains(config: ConfigDict, params: Params, key: Array, rows: int) -> Array:
    """The codes of `rows` states or, without a pseudocount, their patterns."""
    chains, (start_key, key) = min(config.chains, rows), jax.random.split(key)
    run = functools.partial(_chain, config, params, -(-rows // chains))
    at_once = power_of_two_within(_ENTRIES_AT_ONCE // len(params["window"]))
    drawn = jax.lax.map(
        lambda chain: run(*chain),
        (jax.random.split(key, chains), pick_rows(start_key, params["running"], chains)),
        batch_size=at_once if chains > 1 else None,
    )
    # Chains take turns, so that a short sample holds rows of as many as it can.
    return drawn.swapaxes(0, 1).reshape(-1, *drawn.shape[2:])[:rows]


def _chain(config: ConfigDict, params: Params, length: int, key: Array, start: Array) -> Array:
    count = len(params["sizes"])
    fields = np.tile(np.arange(count), config.thinning)
    update = functools.partial(_redraw, params, bool(config.pseudocount))

    def advance(state: _State, key: Array) -> tuple[_State, Array]:
        bits = jax.random.bits(key, (len(fields), 2 if config.pseudocount else 1), jnp.uint32)
        state, _ = jax.lax.scan(update, state, (fields, bits))
        return state, state.codes if config.pseudocount else state.pattern

    skipped, codes = -(-config.burn_in // config.thinning), params["patterns"][start]
    state = _State(params["numbers"][params["offsets"] + codes].sum(axis=0), codes, start)
    return jax.lax.scan(advance, state, jax.random.split(key, skipped + length))[1][skipped:]


def _redraw(
    params: Params, smoothed: bool, state: _State, turn: tuple[Array, Array]
) -> tuple[_State, None]:
    """One Gibbs update of one attribute."""
    field, bits = turn
    offset, starts = params["offsets"][field], params["bucket_starts"]
    others = state.hash - params["numbers"][offset + state.codes[field]]
    first = starts[others[1] >> (33 - len(starts).bit_length())]
    entries = jax.lax.dynamic_slice_in_dim(params["entries"], first, len(params["window"]))
    passed = (
        (entries[:, 0] == others[0]) & (entries[:, 1] == others[1]) & (entries[:, 3] >= bits[0])
    )
    pattern = jnp.min(jnp.where(passed, entries[:, 2], _NO_PATTERN)).astype(jnp.int32)
    code = params["patterns"][pattern, field]
    if smoothed:
        any_code = (bits[1] >> 1).astype(jnp.int32) % params["sizes"][field]
        code = jnp.where(pattern == _NO_PATTERN, any_code, code)
    row_hash = others + params["numbers"][offset + code]
    return _State(row_hash, state.codes.at[field].set(code), pattern), None
