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
from jaxgen.layout import Array, Data, Params, Rows, Spec, padded_size
from jaxgen.metrics import contingency
from jaxgen.models import binning, structure
from jaxgen.models.batch_sizes import power_of_two_within
from jaxgen.models.protocol import Model, draw_by_row
from jaxgen.models.structure import Counts
from jaxgen.training import stages

_CELLS_IN_A_BLOCK = 1 << 22


def build(config: ConfigDict, spec: Spec) -> Model:
    binning.check_coded(spec.targets)
    searches: dict[str, Callable[[Counts], np.ndarray]] = {
        "tree": structure.chow_liu,
        "hill": lambda counts: _climb(counts, config.get("penalty", 1.0)),
    }
    search = settings.choice(config, "search", searches)

    def fit(key: Array, params: Params, data: Data) -> tuple[Params, Data]:
        train = jax.device_get(data.train)
        binned = binning.to_bins(spec.targets, train, config.bin_cells)
        counts = Counts(binned.codes, binned.sizes, train.weights)
        return _network(counts, search(counts)) | binned.params, data

    def draw(params: Params, key: Array, conditions: Rows) -> Rows:
        bin_key, level_key = jax.random.split(key)
        columns = _ancestral(params, bin_key, len(conditions.codes))
        codes = binning.to_levels(params, level_key, columns).T
        return Rows(codes, jnp.zeros(codes.shape))

    block = min(1 << 15, power_of_two_within(_CELLS_IN_A_BLOCK // len(spec.targets)))
    return Model((stages.closed_form(fit, traced=False),), draw_by_row(draw), block=block)


def _climb(counts: Counts, penalty: float) -> np.ndarray:
    """The better of two climbs, from no edges and from the tree. They share most tables."""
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
        "sizes": np.array(counts.sizes, np.int32),
        "starts": np.cumsum([0, *map(len, tables[:-1])], dtype=np.int32),
        "cumulative": np.pad(flat, (0, max(padded_size(len(flat), 1), 1 << 15) - len(flat))),
    }


def _ancestral(params: Params, key: Array, rows: int) -> Array:
    """Codes [fields, rows], each field drawn from its parents' row of its table."""

    def draw_field(columns: Array, field: Array) -> tuple[Array, None]:
        # The field's own column is still 0, so its family's cell is the first of that row.
        cell = contingency.cell_index(columns, params["families"][field], params["strides"][field])
        first = params["starts"][field] + cell
        last = first + params["sizes"][field] - 1
        uniform = jax.random.uniform(jax.random.fold_in(key, field), (rows,))
        found = binning.bisect(params["cumulative"], first, last, uniform)
        return columns.at[field].set(found - first), None

    empty = jnp.zeros((len(params["order"]), rows), jnp.int32)
    return jax.lax.scan(draw_field, empty, params["order"])[0]
