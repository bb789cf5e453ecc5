"""`bn_tree` and `bn_hill`: discrete Bayesian networks (Sun and Erath, 2015).

P(row) is the product of P(field | its parents). Each of those tables is the maximum-likelihood
one; under parents' values that the sample never shows together, a field follows its own margin.
Rows are drawn parents first. The graph is `params["adjacency"]`, parent by child.
"""

from collections.abc import Callable

import jax
import jax.numpy as jnp
import numpy as np
from ml_collections import ConfigDict

from jaxgen import settings
from jaxgen.errors import InputError
from jaxgen.layout import Array, Data, Params, Rows, Spec, padded_size
from jaxgen.metrics import contingency
from jaxgen.models import structure
from jaxgen.models.protocol import Model, draw_by_row
from jaxgen.models.structure import Counts
from jaxgen.training import stages

_CELLS_IN_A_BLOCK = 1 << 22


def build(config: ConfigDict, spec: Spec) -> Model:
    if any(field.kind == "continuous" for field in spec.targets):
        raise InputError("A Bayesian network bins numbers itself: leave its encoding at 'cells'.")
    searches: dict[str, Callable[[Counts], np.ndarray]] = {
        "tree": structure.chow_liu,
        "hill": lambda counts: _climb(counts, config.get("penalty", 1.0)),
    }
    search = settings.choice(config, "search", searches)
    sizes = [field.size for field in spec.targets]

    def fit(key: Array, params: Params, data: Data) -> tuple[Params, Data]:
        counts = Counts(jax.device_get(data.train), sizes)
        return _network(counts, search(counts)), data

    def draw(params: Params, key: Array, conditions: Rows) -> Rows:
        codes = _ancestral(params, key, len(conditions.codes), np.array(sizes))
        return Rows(codes, jnp.zeros(codes.shape))

    block = min(1 << 15, 1 << (_CELLS_IN_A_BLOCK // len(sizes)).bit_length() - 1)
    return Model((stages.closed_form(fit, traced=False),), draw_by_row(draw), block=block)


def _climb(counts: Counts, penalty: float) -> np.ndarray:
    """The better of two climbs, from no edges and from the tree; they share most of their tables."""
    tree = structure.chow_liu(counts)
    found = [structure.hill_climb(counts, start, penalty) for start in (np.zeros_like(tree), tree)]
    return max(found, key=lambda graph: round(structure.total_bic(counts, graph, penalty), 4))


def _network(counts: Counts, graph: np.ndarray) -> Params:
    """The graph as arrays, so that one compiled sampler serves every graph of a similar size."""
    fields = range(len(graph))
    families = [(*structure.parents_of(graph, child), child) for child in fields]
    margins = counts.tables([(child,) for child in fields])
    tables = []
    for joint, margin in zip(counts.tables(families), margins, strict=True):
        joint = joint.reshape(-1, len(margin))
        running = np.cumsum(np.where(joint.any(axis=1, keepdims=True), joint, margin), axis=1)
        tables.append((running / running[:, -1:]).astype(np.float32).ravel())
    flat = np.concatenate(tables)
    width = max(padded_size(max(map(len, families)), bits=1), 4)
    members, strides, _ = contingency.layout(counts.sizes, families, width)
    return {
        "adjacency": graph,
        "order": np.argsort(structure.reachable(graph).sum(axis=0), stable=True).astype(np.int32),
        "families": members,
        "strides": strides,
        "starts": np.cumsum([0, *map(len, tables[:-1])], dtype=np.int32),
        "cumulative": np.pad(flat, (0, max(padded_size(len(flat), 1), 1 << 15) - len(flat))),
    }


def _ancestral(params: Params, key: Array, rows: int, sizes: np.ndarray) -> Array:
    """Codes [rows, fields], each field found by bisection in its parents' row of its table."""

    def draw_field(columns: Array, field: Array) -> tuple[Array, None]:
        # The field's own column is still 0, so its family's cell is the first of that row.
        cell = contingency.cell_index(columns, params["families"][field], params["strides"][field])
        first, size = params["starts"][field] + cell, jnp.asarray(sizes)[field]
        uniform = jax.random.uniform(jax.random.fold_in(key, field), (rows,))
        bits = 32 - jax.lax.clz(size - 1)

        def narrow(step: Array, code: Array) -> Array:
            probe = jnp.minimum(code + (1 << (bits - 1 - step)), size - 1)
            return jnp.where(params["cumulative"][first + probe - 1] <= uniform, probe, code)

        code = jax.lax.fori_loop(0, bits, narrow, jnp.zeros(rows, jnp.int32))
        return columns.at[field].set(code), None

    columns, _ = jax.lax.scan(draw_field, jnp.zeros((len(sizes), rows), jnp.int32), params["order"])
    return columns.T
