"""The neural population models: MOSTLY AI's TabularARGN and ctgan's TVAE."""

import sys

import pandas as pd

from .serving import Adapter, Answer, Job, serve

_FEW_VALUES = 25


def tabular_argn(job: Job) -> Answer:
    from mostlyai.engine import TabularARGN

    kinds = dict.fromkeys(job.train, "TABULAR_NUMERIC_AUTO")
    kinds |= dict.fromkeys(job.categorical, "TABULAR_CATEGORICAL")
    # Value protection would replace rare categories, at a cost to its scores.
    model = TabularARGN(tgt_encoding_types=kinds, value_protection=False, random_state=job.seed)
    model.fit(job.train)
    return lambda: model.sample(job.rows)


def tvae(job: Job) -> Answer:
    import numpy as np
    import torch
    from ctgan import TVAE

    train = job.train.copy()
    numbers = [c for c in train if c not in job.categorical and train[c].nunique() > _FEW_VALUES]
    for name in numbers:  # it cannot learn missing numbers
        if train[name].hasnans:
            train[f"{name} missing"] = train[name].isna()
            train[name] = train[name].fillna(train[name].median())
    np.random.seed(job.seed)
    torch.manual_seed(job.seed)
    model = TVAE()
    model.fit(train, [name for name in train if name not in numbers])

    def answer() -> pd.DataFrame:
        rows = model.sample(job.rows)
        for name in numbers:
            seen = job.train[name].dropna()
            drawn = rows[name].clip(seen.min(), seen.max())
            drawn = drawn.round() if (seen % 1 == 0).all() else drawn
            rows[name] = drawn.mask(rows[f"{name} missing"]) if len(seen) < len(train) else drawn
        return rows[job.train.columns]

    return answer


if __name__ == "__main__":
    optimisers = "torch._dynamo"  # which the first optimiser imports
    adapters = {
        "tabular_argn": Adapter(tabular_argn, ("mostlyai.engine", optimisers)),
        "tvae": Adapter(tvae, ("ctgan", optimisers)),
    }
    serve(adapters[sys.argv[1]])
