"""The default population model on a survey with every awkward kind of column."""

import numpy as np
import pandas as pd
import pytest

import jaxgen
from jaxgen.configs.masked import QUICK

ROWS, DRAWN = 3000, 16_000


@pytest.fixture(scope="module")
def survey():
    rng = np.random.default_rng(0)
    age = rng.integers(0, 80, ROWS)
    works = (age >= 20) & (rng.random(ROWS) < 0.7)
    return pd.DataFrame(
        {
            "name": [f"person-{number}" for number in rng.permutation(ROWS)],
            "age": age.astype("uint8"),
            "works": works,
            "income": (works * rng.lognormal(9 + age / 50, 0.4)).round(2),
            "pension": np.where(age >= 72, rng.normal(900, 50, ROWS).round(1), np.nan),
            "postcode": rng.choice(["02116", "NA", "99501", None], ROWS, p=[0.6, 0.29, 0.01, 0.1]),
            "code": pd.array(rng.choice([3, 2**40, None], ROWS), "Int64"),
            "tenure": pd.Categorical(["boat"] + ["own"] * (ROWS - 1), ["tent", "own", "boat"]),
            "since": pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(0, 30, ROWS), "D"),
            "country": "US",
        }
    )


@pytest.fixture(scope="module")
def model(survey):
    return jaxgen.fit(survey, config=QUICK)


@pytest.fixture(scope="module")
def rows(model):
    return model.sample(DRAWN)


def test_dtypes_and_values_come_back_and_names_do_not(survey, model, rows):
    pd.testing.assert_series_equal(rows.dtypes, survey.dtypes.drop("name"))
    assert "'name' looks like an identifier" in model.notes[0]
    assert "person-" not in str(model.record().facts)
    for column in ("age", "postcode", "code", "tenure", "since", "country"):
        assert set(rows[column].dropna()) == set(survey[column].dropna())


def test_rare_and_missing_values_keep_their_shares(survey, model, rows):
    assert (rows.postcode == "99501").mean() == pytest.approx(
        (survey.postcode == "99501").mean(), rel=0.2
    )
    boats = [(model.sample(DRAWN, seed=seed).tenure == "boat").mean() for seed in range(20)]
    assert np.mean(boats) == pytest.approx(1 / ROWS, rel=0.4)
    assert rows.pension.isna().mean() == pytest.approx(survey.pension.isna().mean(), abs=0.01)
    assert np.mean(rows.pension.notna() == (rows.age >= 72)) > 0.97


def test_amounts_are_new_but_distributed_and_tied_as_before(survey, rows):
    earners, real = rows[rows.income > 0], survey[survey.income > 0]
    assert np.mean((rows.income > 0) == rows.works) > 0.995
    assert earners.income.mean() == pytest.approx(real.income.mean(), rel=0.05)
    assert earners.income.corr(earners.age) == pytest.approx(real.income.corr(real.age), abs=0.12)
    assert earners.income.isin(real.income).mean() < 0.01
    assert (earners.age < 20).mean() < 0.01


def test_any_columns_can_be_given(model):
    cases = pd.DataFrame({"works": [True, False, True], "AGE": [30, 200, 60], "unused": 1})
    rows = model.sample(4000, given=cases)
    assert rows.age.tolist() == np.repeat(cases.AGE, 4000).tolist()
    young, old, middle = rows.groupby(rows.index // 4000).income.median()
    assert old == 0 < young < middle
    assert model.sample(5000, given={"income": 25_000.0}).works.mean() > 0.98
    assert len(model.sample(5000, given={"tenure": "boat"})) == 5000


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"postcode": "10001"}, "postcode.*10001"),
        ({"tenure": "tent"}, "tenure.*tent"),
        ({"age": None}, "age.*missing"),
        ({"aeg": 3}, "Did you mean 'age'"),
    ],
)
def test_a_given_that_cannot_be_met_is_named(model, given, message):
    with pytest.raises(jaxgen.InputError, match=message):
        model.sample(5, given=given)


def test_stratified_rows_are_shuffled_and_vary_less_than_independent_ones(model, rows):
    assert abs(rows.age.astype(float).autocorr()) < 0.03
    counts = [np.bincount(model.sample(DRAWN, seed=seed).age) for seed in range(4)]
    assert np.var(counts, axis=0, ddof=1).mean() < 0.1 * DRAWN / 80


def test_large_samples_come_in_distinct_chunks():
    table = pd.DataFrame(
        {"zone": [f"z{n % 5000}" for n in range(15_000)], "odd": np.arange(15_000) % 2}
    )
    model = jaxgen.fit(table, config={**QUICK, "epochs": 2, "steps": 4})
    first, second, last = model.chunks(2 * model.model.block + 5)
    assert len(last) == 5
    assert not first.equals(second)
    assert model.sample(0).dtypes.equals(table.dtypes)


def test_a_detailed_code_keeps_the_group_that_it_implies_even_where_it_is_rare():
    job = np.random.default_rng(0).integers(0, 120, 600)
    table = pd.DataFrame({"job": job, "sector": job % 20}).map("c{}".format)
    drawn = jaxgen.fit(table, config=QUICK).sample(4096).map(lambda code: int(code[1:]))
    assert (drawn.job % 20 != drawn.sector).mean() < 0.02


def test_a_given_column_leaves_the_others_as_the_survey_has_them():
    columns = ["age", "sex", "education", "marital_status", "occupation", "class_of_worker"]
    survey = jaxgen.example("cps")[columns][:4000]
    model = jaxgen.fit(survey)
    for name, value in [("sex", "Female"), ("marital_status", "Never married")]:
        drawn, real = model.sample(16_000, given={name: value}), survey[survey[name] == value]
        assert (drawn.age < 15).mean() == pytest.approx((real.age < 15).mean(), abs=0.015)


def test_a_sharp_edge_in_an_ordered_column_is_not_blurred_by_its_neighbours():
    survey = jaxgen.example("cps")[["age", "education", "sex"]][:4000]
    drawn = jaxgen.fit(survey, config=QUICK).sample(60_000)
    assert (drawn.education[drawn.age == 14] != "Children").mean() < 0.02
