"""The privacy attacks on a model's rows, beside copied rows and fresh real ones.

python benchmarks/privacy.py --data DIR [--sources masked,clone,real]
"""

from pathlib import Path

import pandas as pd
from absl import app, flags

import jaxgen
from jaxgen.evaluation.reference import Reference
from jaxgen.studies.benchmark_tables import BENCHMARKS

DATA = flags.DEFINE_string("data", None, "The folder that holds populations/.", required=True)
SOURCES = flags.DEFINE_list("sources", "masked,clone,real", "Models, or real for held-out rows.")
TRAINING = flags.DEFINE_integer("training", 3677, "Training rows.")
GENERATED = flags.DEFINE_integer("generated", 102_400, "Generated rows.")

SHOWN = ["membership_auc", "membership_tpr", "attribute_excess", "closer_to_train"]


def cell(scores: dict[str, float], name: str) -> str:
    if f"{name}_low" not in scores:
        return f"{scores[name]:.3f}"
    return f"{scores[name]:.3f} ({scores[f'{name}_low']:.3f} to {scores[f'{name}_high']:.3f})"


def main(_: list[str]) -> None:
    print(f"| data | rows from | {' | '.join(SHOWN)} |\n" + "|---" * (len(SHOWN) + 2) + "|")
    for data in ("cps12", "nhts12"):
        own = BENCHMARKS[data]
        rows = pd.read_parquet(Path(DATA.value, "populations", own.file), columns=own.columns)
        train, rest = rows[: TRAINING.value], rows[TRAINING.value :]
        count = min(GENERATED.value, len(rest) * 3 // 4)
        reference = Reference(rest[count:], train, categorical=own.categorical)
        for source in SOURCES.value:
            if source == "real":
                generated = rest[:count]
            else:
                generated = jaxgen.fit(train, model=source).sample(GENERATED.value, seed=0)
            scores = reference.evaluate(generated).privacy()
            cells = [data, source, *(cell(scores, name) for name in SHOWN)]
            print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    app.run(main)
