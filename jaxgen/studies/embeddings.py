"""Trains the Transformer VAE once for all the models that work in its latent space."""

import time
from collections.abc import Sequence

from flax import serialization

from jaxgen.atomic import replacing
from jaxgen.fitting.problem import Problem
from jaxgen.fitting.resuming import FolderCheckpoints
from jaxgen.models.building import build
from jaxgen.studies.plan import Scratch, digest
from jaxgen.training.devices import seed_key
from jaxgen.training.loop import Trained, train

_SETTINGS = ("embedding", "encoding", "validation", "padding")  # all that it depends on


def shared_embedding(
    problem: Problem, seeds: Sequence[int], data_digest: str, scratch: Scratch
) -> tuple[list[Trained], float]:
    """Each seed's embedding, the same as a lone fit would train, and the seconds that they took."""
    config = problem.config.to_dict()
    run = [data_digest, len(problem.kept), list(seeds), [config[key] for key in _SETTINGS]]
    path = scratch.shared / f"embedding-{digest(run)}.msgpack"
    if not path.exists():
        began, data = time.perf_counter(), [problem.data(seed) for seed in seeds]
        spec = problem.schema.spec(len(data[0].train.weights))
        trained = train(
            build(problem.model, False, problem.config, spec).stages[:1],
            [seed_key(seed) for seed in seeds],
            data,
            checkpoints=FolderCheckpoints(scratch.checkpoints, run, data),
        )
        stored = {
            "each": [own._asdict() for own in trained],
            "seconds": time.perf_counter() - began,
        }
        with replacing(path) as temporary:
            temporary.write_bytes(serialization.msgpack_serialize(stored))
    stored = serialization.msgpack_restore(path.read_bytes())
    return [Trained(**own) for own in stored["each"]], stored["seconds"]
