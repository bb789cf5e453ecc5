"""Any model of continuous vectors, put in the latent space of the Transformer VAE.

The embedding is trained first. The rows are then replaced by their latent vectors, centred and
halved, and the core is trained on those as on any table of numbers. Its draws are decoded back to
rows.
"""

from collections.abc import Callable

import jax
import jax.numpy as jnp
from ml_collections import ConfigDict

from jaxgen.layout import Array, Batch, Data, FieldSpec, Params, Rows, Spec
from jaxgen.models import deep, judges
from jaxgen.models.embedding import Embedding
from jaxgen.models.protocol import Model
from jaxgen.nets.anchors import Anchoring
from jaxgen.training import stages


def around(
    build_core: Callable[[Spec, judges.Judge], Model],
    config: ConfigDict,
    spec: Spec,
    anchoring: Anchoring | None = None,
) -> Model:
    """`build_core` is given the layout of the vectors, and a judge that decodes them first."""
    embedding, sampled = Embedding(config.embedding, spec), deep.draws_codes(config)
    latent = spec._replace(targets=(FieldSpec("continuous", 1),) * embedding.size)

    def embed(key: Array, params: Params, data: Data) -> tuple[Params, Data]:
        train, valid = (embedding.encode(params, own.targets) for own in (data.train, data.valid))
        centre = data.train.weights @ train / data.train.weights.sum()

        def as_latent(batch: Batch, vectors: Array) -> Batch:
            targets = Rows(jnp.zeros(vectors.shape, jnp.int32), (vectors - centre) / 2)
            return batch._replace(targets=targets, extra=batch.targets)

        data = data._replace(train=as_latent(data.train, train), valid=as_latent(data.valid, valid))
        params = {**params, "centre": centre}
        if anchoring:
            rows = data.train
            params["anchors"] = anchoring.fit(rows.extra, rows.targets.values, rows.weights)
        return params, data

    def decoded(sample: judges.Sample) -> judges.Sample:
        def sample_rows(params: Params, key: Array, conditions: Rows, draws: int) -> Rows:
            vectors = sample(params, key, conditions, draws).values.reshape(-1, embedding.size)
            values, logits = embedding.decode(params, 2 * vectors + params["centre"])
            if sampled:
                logits += jax.random.gumbel(jax.random.fold_in(key, 1 << 30), logits.shape)
            rows = embedding.coding.decode(values, logits)
            return jax.tree.map(lambda leaf: leaf.reshape(-1, draws, len(spec.targets)), rows)

        return sample_rows

    def judge(sample: judges.Sample, params: Params, key: Array, data: Data) -> Array:
        """Draws are judged as rows, not as vectors."""
        train, valid = (own._replace(targets=own.extra) for own in (data.train, data.valid))
        of_rows = judges.for_spec(spec, 2 * embedding.rows_at_once)
        return of_rows(decoded(sample), params, key, data._replace(train=train, valid=valid))

    core = build_core(latent, judge)
    return Model(
        (embedding.stage(), stages.closed_form(embed), *core.stages),
        decoded(core.sample),
        block=min(core.block, embedding.rows_at_once),
    )
