import numpy as np
import pandas as pd
import pytest

from jaxgen.assessment.reviewing import report, review
from jaxgen.evaluation.reference import Reference
from jaxgen.reports import yardsticks
from jaxgen.reports.verdict import Grade

BINS = {"age": 10}


@pytest.fixture(scope="module")
def real(people):
    return {"test": people(2000, 1), "train": people(2000, 2), "bins": BINS}


def claims(verdict, grade):
    return " ".join(finding.claim for finding in verdict.findings if finding.grade == grade)


def test_fresh_real_rows_are_praised(people, real):
    verdict = review(people(2000, 3), **real, privacy=True).verdict
    assert verdict.grade == Grade.GOOD
    assert verdict.headline == "The generated rows match the real ones."


def test_a_copier_is_not_praised(real):
    verdict = review(real["train"], **real, privacy=True).verdict
    assert verdict.grade == Grade.POOR
    assert "copies of the training data" in verdict.headline
    assert "reveal who was in the training data" in verdict.headline


def test_a_partial_copier_gets_a_caution(people, real):
    mixed = pd.concat([real["train"][:600], people(1400, 3)])
    assert "Some rows are copied" in claims(review(mixed, **real).verdict, Grade.CAUTION)


def test_copies_are_found_although_bins_hide_them(real):
    columns = ["age", "income"]
    found = review(real["train"][columns], **real)
    assert found.evaluation.reference.held_out_scores["copies"] > 0.95
    assert "copies of the training data" in found.verdict.headline


def test_nothing_is_cleared_without_the_training_rows(real):
    verdict = review(real["train"], test=real["test"]).verdict
    assert verdict.grade == Grade.CAUTION
    assert "copying was not checked" in verdict.headline


def test_a_collapsed_model_is_not_praised(people, real):
    collapsed = people(25, 3).sample(2000, replace=True, random_state=0)
    faults = claims(review(collapsed, **real).verdict, Grade.POOR)
    assert "too little variety" in faults and "far from the real ones" in faults


def test_unrelated_columns_are_blamed_for_their_impossible_rows(people, real):
    rng = np.random.default_rng(0)
    found = report(people(2000, 3).apply(lambda column: rng.permutation(column)), **real)
    assert "Many rows are impossible" in found.verdict.headline
    assert "job = school" in found.html()


def test_a_handful_of_rows_is_not_praised(people, real):
    verdict = review(people(12, 3), **real).verdict
    assert verdict.grade != Grade.GOOD
    assert "too few rows" in claims(verdict, Grade.CAUTION)


def test_one_held_out_row_and_one_column_still_give_a_page(people):
    found = report(people(50, 0)[["job"]], test=people(1, 1))
    assert found.verdict.grade != Grade.GOOD
    assert list(found.figures) == ["margin: job"]


def test_a_margin_draws_the_weighted_shares():
    test = pd.DataFrame({"kind": ["a", "b"] * 50, "weight": [3.0, 1.0] * 50})
    found = report(pd.DataFrame({"kind": ["a"] * 6 + ["b"] * 4}), test=test, weight="weight")
    held_out, generated = found.figures["margin: kind"].axes[0].containers
    assert held_out.datavalues.tolist() == [0.75, 0.25]
    assert generated.datavalues.tolist() == [0.6, 0.4]


@pytest.mark.parametrize("members", [1, 4])
def test_sampling_noise_is_the_error_of_real_samples(members):
    """Members of a household are alike here, so only the households are independent."""
    rng, shares = np.random.default_rng(0), np.arange(1, 21) / 210
    homes = rng.choice(20, 500, p=shares)
    test = pd.DataFrame({"home": np.arange(500), "kind": homes}).loc[np.arange(500).repeat(members)]
    noise = yardsticks.sampling_noise(Reference(test, household="home"))
    gaps = rng.multinomial(500, shares, 2000) / 500 - shares
    errors = np.sqrt(20 * np.square(gaps).sum(axis=1))
    assert noise.expected == pytest.approx(errors.mean(), rel=0.05)
    assert np.mean(errors > noise.slack * noise.expected) < 0.01


def test_the_influence_of_a_row_is_the_slope_of_the_srmse():
    rng = np.random.default_rng(0)
    test, generated = (pd.DataFrame(rng.integers(0, 3, (2000, 3))) for _ in range(2))
    weights = np.ones(2000)

    def evaluation():
        reference = Reference(test.assign(weight=weights), weight="weight")
        return reference.evaluate(generated)

    before = evaluation()
    influence = yardsticks.srmse_influence(before)
    row = np.abs(influence).argmax()
    weights[row] = 2.0
    change = evaluation().scores["srmse3"] - before.scores["srmse3"]
    assert change == pytest.approx((influence[row] - influence.mean()) / 2000, rel=0.1)
