"""jaxgen at its defaults. Unlike the peers, it is not told which columns are categories."""

import jaxgen

from .serving import Adapter, Answer, Job, serve


def fit(job: Job) -> Answer:
    model = jaxgen.fit(job.train, target=job.targets or None, seed=job.seed)
    if not job.targets:
        return lambda: model.sample(job.rows, seed=job.seed)
    if len(job.targets) == 1:
        return lambda: model.quantile(job.levels, given=job.given)
    return lambda: model.quantile(job.levels, given=job.given)[job.targets]  # in their order


if __name__ == "__main__":
    serve(Adapter(fit, ("jaxgen.api", "jaxgen.models.masked", "jaxgen.models.mixture.model")))
