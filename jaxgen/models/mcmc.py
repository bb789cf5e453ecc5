"""`mcmc` and `mcmc_bayesian`: Gibbs sampling from the sample's own counts (Farooq et al., 2013).

A sweep redraws each attribute in turn, in proportion to the weight of the training rows that match
all the other attributes exactly, plus a pseudocount for every value. Without one, a chain never
leaves the sample.

Matching rows are found in constant time. A row's hash is the sum of a random number for each of its
values, so leaving an attribute out is one subtraction, and a table holds every distinct row under
each of those partial hashes. With 64 bits, a false match is too rare to matter.
"""

import functools

import jax
import jax.numpy as jnp
import numpy as np
from ml_collections import ConfigDict

from jaxgen.errors import InputError
from jaxgen.layout import Array, Data, Params, Rows, Spec, padded_size
from jaxgen.models import clone
from jaxgen.models.protocol import Model, draw_by_row
from jaxgen.nets.encodings import slot_offsets
from jaxgen.nets.heads import open_uniform
from jaxgen.training import stages

_MAX_ENTRIES = 1 << 24  # training rows times attributes, at 16 bytes each
_ENTRIES_AT_ONCE = 1 << 15


def build(config: ConfigDict, spec: Spec) -> Model:
    if any(field.kind == "continuous" for field in spec.targets):
        raise InputError("Gibbs sampling bins numbers itself: leave its encoding at 'cells'.")
    if config.thinning < 1:
        raise InputError("Setting thinning must be a whole number of at least 1.")
    count = len(spec.targets)

    def fit(key: Array, params: Params, data: Data) -> tuple[Params, Data]:
        train = clone.real_rows(data, _MAX_ENTRIES // count)
        return _index(spec, train.targets.codes, train.weights), data

    def draw(params: Params, key: Array, conditions: Rows) -> Rows:
        rows = len(conditions.codes)
        chains, (start_key, key) = min(config.chains, rows), jax.random.split(key)
        starts = params["codes"][clone.pick_rows(start_key, params["running"], chains)]
        run = functools.partial(_chain, config, spec, params, -(-rows // chains))
        at_once = max(_ENTRIES_AT_ONCE // len(params["window"]), 1)
        codes = jax.lax.map(
            lambda chain: run(*chain),
            (jax.random.split(key, chains), starts),
            batch_size=1 << at_once.bit_length() - 1 if chains > 1 else None,
        )
        # Chains take turns, so that a short sample holds rows of as many as it can.
        codes = codes.swapaxes(0, 1).reshape(-1, count)[:rows]
        return Rows(codes, jnp.zeros(codes.shape))

    # A chain lasts for one block, so only few chains are worth a long one.
    longest = min(1 << 17, 1 << (_MAX_ENTRIES // count).bit_length() - 1)
    block = longest if config.chains < longest else min(longest, 1 << 14)
    return Model((stages.closed_form(fit, traced=False),), draw_by_row(draw), block=block)


def _index(spec: Spec, codes: np.ndarray, weights: np.ndarray) -> Params:
    """The distinct rows, and their entries (hash, hash, code, weight) sorted into buckets."""
    offsets, rng = slot_offsets(spec.targets), np.random.default_rng(0)
    numbers = rng.integers(1 << 32, size=(offsets[-1], 2), dtype=np.uint32)
    hashes = numbers[offsets[:-1] + codes].sum(axis=1, dtype=np.uint32)
    _, first, which = np.unique(hashes.view(np.uint64)[:, 0], True, True)
    codes, weights = codes[first], np.bincount(which, weights).astype(np.float32)

    entries = np.empty((*codes.shape, 4), np.uint32)
    entries[..., :2] = hashes[first, None] - numbers[offsets[:-1] + codes]
    entries[..., 2], entries[..., 3] = codes, weights.view(np.uint32)[:, None]
    entries = entries.reshape(-1, 4)
    buckets = padded_size(len(entries), bits=1)
    bucket = entries[:, 0] % buckets
    filled = np.bincount(bucket, minlength=buckets)
    window = padded_size(int(filled.max()), bits=2)
    return {
        "codes": codes,
        "running": clone.running_total(weights),
        "numbers": numbers,
        "entries": np.pad(entries[np.argsort(bucket, stable=True)], ((0, window), (0, 0))),
        "bucket_starts": (np.cumsum(filled) - filled).astype(np.int32),
        "window": np.arange(window, dtype=np.int32),  # as long as the fullest bucket
    }


def _chain(
    config: ConfigDict, spec: Spec, params: Params, length: int, key: Array, start: Array
) -> Array:
    """`length` rows of one chain."""
    offsets = slot_offsets(spec.targets)[:-1]
    sizes = np.array([field.size for field in spec.targets])

    def sweep(state: tuple[Array, Array], uniforms: Array) -> tuple[tuple[Array, Array], None]:
        update = functools.partial(_redraw, config.pseudocount, params)
        return jax.lax.scan(update, state[0], (state[1], offsets, sizes, uniforms)), None

    def advance(state: tuple[Array, Array], key: Array) -> tuple[tuple[Array, Array], Array]:
        state, _ = jax.lax.scan(sweep, state, open_uniform(key, (config.thinning, len(sizes))))
        return state, state[1]

    skipped = -(-config.burn_in // config.thinning)
    state = (params["numbers"][offsets + start].sum(axis=0), start)
    return jax.lax.scan(advance, state, jax.random.split(key, skipped + length))[1][skipped:]


def _redraw(
    pseudocount: float, params: Params, row_hash: Array, field: tuple[Array, ...]
) -> tuple[Array, Array]:
    """One Gibbs update: the row's new hash, and the attribute's new code."""
    code, offset, size, uniform = field
    others = row_hash - params["numbers"][offset + code]
    first = params["bucket_starts"][others[0] % len(params["bucket_starts"])]
    entries = jax.lax.dynamic_slice_in_dim(params["entries"], first, len(params["window"]))
    matches = (entries[:, 0] == others[0]) & (entries[:, 1] == others[1])
    running = jnp.cumsum(jnp.where(matches, entries[:, 3].view(jnp.float32), 0.0))
    goal = uniform * (running[-1] + pseudocount * size)
    code = entries[jnp.argmax(matches & (running >= goal)), 2].astype(jnp.int32)
    if pseudocount:
        any_value = jnp.minimum(((goal - running[-1]) / pseudocount).astype(jnp.int32), size - 1)
        code = jnp.where(goal > running[-1], any_value, code)
    return others + params["numbers"][offset + code], code
