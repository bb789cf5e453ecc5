"""What the scores of a generated table mean: each beside its yardstick, and a verdict."""

import functools
import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from jaxgen.evaluation.scores import Evaluation
from jaxgen.metrics.counting import Sample
from jaxgen.reports.verdict import Finding, Grade, Verdict, judge
from jaxgen.reports.wording import number, percent, score_text
from jaxgen.reports.yardsticks import (
    Copying,
    copied,
    effective_size,
    highest_order,
    sampling_noise,
    unrelated_error,
)

FEWEST_ROWS = 100  # generated and held out, for the scores to tell anything
SCORES = {
    "srmse1": "error of each column's shares",
    "srmse2": "error of two-way tables",
    "srmse3": "error of three-way tables",
    "srmse3_pooled": "the same, with all tables' cells pooled",
    "ssciot": "rows with a pair of values that no real row has",
    "ssott": "new rows that are not among the held-out ones",
    "structural_zeros": "rows found in no real table",
    "copies": "rows equal to a training row, after binning",
}
REAL_ROWS = (
    "Real rows are a random half of the held-out rows, scored against the other half. Halves are "
    "small, so a good model has a lower srmse than they do."
)
_TABLES = {1: "each column's shares", 2: "two-way tables", 3: "three-way tables"}


@dataclass(frozen=True, eq=False)
class PopulationReview:
    evaluation: Evaluation
    subject: str  # what was scored, in words
    fitted_rows: int | None = None
    holds_rows: bool = False  # known of the model, if there is one
    privacy: dict[str, float] | None = None
    history: dict[str, Any] | None = None

    @property
    def scores(self) -> dict[str, Any]:
        return self.evaluation.scores | (self.privacy or {})

    @property
    def scope(self) -> str:
        own = self.evaluation
        sizes = f"{len(own.rows):,} generated rows against {len(own.test.codes):,} held-out rows"
        return sizes + ("" if own.test.weights is None else ", weighted")

    @property
    def table(self) -> pd.DataFrame:
        """Each score as text, beside what real rows get."""
        own, real = self.scores, self.evaluation.reference.held_out_scores
        rows = [
            (name, score_text(name, own[name]), score_text(name, real.get(name, math.nan)), meaning)
            for name, meaning in SCORES.items()
        ]
        return pd.DataFrame(rows, columns=["score", "generated", "real rows", "meaning"])

    @property
    def privacy_table(self) -> pd.DataFrame:
        """Each attack's result as text, beside what it gets when nothing leaks."""
        found = self.privacy or {}
        rows = []
        for name, shown, chance, meaning in (
            ("membership_auc", number, 0.5, "telling training records from others"),
            ("membership_tpr", percent, 0.01, "training records found, at 1% false alarms"),
            ("attribute_excess", percent, 0.0, "extra right guesses of a hidden value"),
            ("closer_to_train", percent, 0.5, "generated records nearer training than held-out"),
        ):
            ends = [shown(found[key]) for key in (f"{name}_low", f"{name}_high") if key in found]
            rows.append((name, shown(found[name]), " to ".join(ends), shown(chance), meaning))
        return pd.DataFrame(
            rows, columns=["attack", "result", "95% interval", "no leak", "meaning"]
        )

    @property
    def notes(self) -> list[str]:
        scores = self.scores
        notes = [REAL_ROWS]
        if self.evaluation.reference.household is not None:
            notes.append("These scores are of persons: they do not say who lives with whom.")
        if binned := [f"{name} ({how})" for name, how in scores["binned"].items()]:
            notes.append(f"Binned for scoring: {', '.join(binned)}.")
        return notes + [f"{name} uses {how}." for name, how in scores.get("sampled", {}).items()]

    @functools.cached_property
    def verdict(self) -> Verdict:
        size, accuracy = self._size(), self._accuracy()
        findings = [size, accuracy, self._possibility(), self._copying(), self._variety()]
        matches = size is None and accuracy.grade == Grade.GOOD
        return judge([*findings, self._leaks()], "The generated rows match the real ones", matches)

    @functools.cached_property
    def copying(self) -> Copying:
        return copied(self.evaluation)

    def _size(self) -> Finding | None:
        if min(len(self.evaluation.rows), effective_size(self.evaluation.test)) >= FEWEST_ROWS:
            return None
        evidence = f"{self.scope}: chance decides most of each score."
        return Finding(Grade.CAUTION, "There are too few rows to judge.", evidence)

    def _accuracy(self) -> Finding:
        own, order = self.evaluation, highest_order(self.evaluation.reference)
        error, (noise, slack) = own.scores[f"srmse{order}"], sampling_noise(own.reference)
        # The training rows are a sample too, and so are the generated ones.
        others = 1 / len(own.rows) + 1 / (self._training_size or math.inf)
        noise *= math.sqrt(1 + effective_size(own.test) * others)
        unrelated = unrelated_error(own.reference) if order > 1 else 0.0
        worst = ", ".join(map(str, own.srmse(order)["columns"].iloc[0]))
        evidence = (
            f"The error of {_TABLES[order]} is {number(error)}; sampling noise alone would give "
            f"about {number(noise)} at these table sizes"
            + (f", and unrelated columns {number(unrelated)}." if order > 1 else ".")
        )
        if error <= slack * noise + 1e-9:
            return Finding(Grade.GOOD, "The shares match, within sampling noise.", evidence)
        evidence += f" It is largest for {worst}."
        # A sample of unknown size may explain any error well short of having learned nothing.
        bar = 0.2 if self._training_size else 0.5
        if error <= max(1.6 * slack * noise, bar * unrelated):
            return Finding(
                Grade.CAUTION, "The shares differ somewhat from the real ones.", evidence
            )
        return Finding(Grade.POOR, "The shares are far from the real ones.", evidence)

    @property
    def _training_size(self) -> float | None:
        train = self.evaluation.train
        return self.fitted_rows if train is None else effective_size(train)

    def _copying(self) -> Finding:
        own = self.evaluation
        if own.train is None:
            evidence = "A copy of the training rows would score well too. Give them with --train."
            return Finding(Grade.CAUTION, "Copying was not checked.", evidence)
        copying = self.copying
        unit = "rows" if own.reference.household is None else "households"
        evidence = (
            f"{percent(copying.generated)} of the generated {unit} are exactly equal to a training "
            f"one, against {percent(copying.real)} of the held-out {unit}."
        )
        if copying.excess > 0.5:
            return Finding(Grade.POOR, f"The {unit} are copies of the training data.", evidence)
        if copying.excess > 0.1:
            return Finding(
                Grade.CAUTION, f"Some {unit} are copied from the training data.", evidence
            )
        if copying.generated == 1 and copying.real < 0.999:
            return Finding(Grade.CAUTION, f"None of the {unit} is new.", evidence)
        if copying.real > 0.9:
            claim = "The columns have too few combinations to tell copies from new rows."
            return Finding(Grade.CAUTION if self.holds_rows else Grade.GOOD, claim, evidence)
        return Finding(Grade.GOOD, "Copies are no commoner than chance makes them.", evidence)

    def _variety(self) -> Finding | None:
        own = self.evaluation
        samples = [own.generated, own.test]
        # No more than half the training rows, or any resampler of them would look collapsed.
        count = int(min(*map(effective_size, samples), (self._training_size or math.inf) / 2, 5000))
        found, real = (len(np.unique(_some(s, count).codes, axis=0)) for s in samples)
        if found >= 0.5 * real:
            return None
        evidence = (
            f"{count:,} of them hold {found:,} different rows; as many real ones hold {real:,}."
        )
        return Finding(Grade.POOR, "The generated rows have too little variety.", evidence)

    def _possibility(self) -> Finding | None:
        own = self.evaluation
        found, real = own.scores["ssciot"], own.reference.held_out_scores.get("ssciot")
        if real is None or len(own.columns) < 2:
            return None
        evidence = (
            f"{percent(found)} hold a pair of values that no real row has; "
            f"{percent(real)} of real rows do."
        )
        if found <= 1.5 * real + 0.01:
            return Finding(Grade.GOOD, "Impossible rows are as rare as in real data.", evidence)
        pair = own.impossible_pairs().iloc[0]
        evidence += (
            f" The commonest is {pair.column_a} = {pair.value_a} with {pair.column_b} = "
            f"{pair.value_b}."
        )
        if found <= 1.5 * real + 0.05:
            return Finding(Grade.CAUTION, "Some rows are impossible.", evidence)
        return Finding(Grade.POOR, "Many rows are impossible.", evidence)

    def _leaks(self) -> Finding | None:
        if not (found := self.privacy):
            return None
        evidence = (
            f"Membership inference has an AUC of {number(found['membership_auc'])} (chance: 0.5) "
            f"and finds {percent(found['membership_tpr'])} of training records at 1% false alarms; "
            f"hidden values are guessed for {percent(found['attribute_disclosure'])} of training "
            f"and {percent(found['attribute_baseline'])} of held-out records."
        )
        # Each is the least that the attack's interval allows, as a multiple of a clear leak.
        leak = max(
            (found["membership_auc_low"] - 0.5) / 0.1,
            (found["membership_tpr_low"] - 0.01) / 0.1,
            found["attribute_excess_low"] / 0.1,
        )
        if leak > 1:
            return Finding(Grade.POOR, "The rows reveal who was in the training data.", evidence)
        if leak > 0.3:
            return Finding(Grade.CAUTION, "The privacy attacks beat chance.", evidence)
        claim = "The privacy attacks do little better than chance, which is no proof of anonymity."
        return Finding(Grade.GOOD, claim, evidence)


def _some(sample: Sample, count: int) -> Sample:
    return sample.take(np.random.default_rng(0).choice(len(sample.codes), count, replace=False))
