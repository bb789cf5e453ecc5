import datetime as dt
import json
import math

import numpy as np
import pandas as pd
import pytest

from jaxgen.errors import InputError
from jaxgen.evaluation.reference import Reference, evaluate
from jaxgen.metrics import srmse

NAMES = [
    "srmse1",
    "srmse2",
    "srmse3",
    "srmse3_pooled",
    "ssciot",
    "ssott",
    "structural_zeros",
    "copies",
]


def people(count, seed):
    rng = np.random.default_rng(seed)
    age = rng.integers(0, 90, count)
    return pd.DataFrame(
        {
            "age": age,
            "sex": rng.choice(["f", "m"], count),
            "cars": rng.integers(0, 4, count),
            "drives": (age >= 18) & (rng.random(count) < 0.8),
        }
    )


GENERATED, TEST, TRAIN = people(400, 0), people(900, 1), people(100, 2)


def column(values, dtype=None):
    return pd.DataFrame({"x": pd.Series(values, dtype=dtype)})


def test_a_case_worked_by_hand():
    def table(*rows):
        return pd.DataFrame(map(list, rows), columns=list("abc"))

    scores = evaluate(
        table("000", "011", "110", "002"),
        test=table("011", "100", "111", "011"),
        train=table("000"),
    )
    # The squared gaps, in sixteenths, add to 2, 2 and 6 column by column and to 6 in all three.
    assert scores["srmse1"] == pytest.approx((0.5 + 0.5 + math.sqrt(0.75)) / 3)
    assert scores["srmse3"] == scores["srmse3_pooled"] == pytest.approx(math.sqrt(3))
    assert [scores[name] for name in NAMES[4:]] == pytest.approx([0.5, 2 / 3, 0.5, 0.25])
    assert list(scores) == [*NAMES, "binned"]
    assert all(type(scores[name]) is float for name in NAMES)


def test_undefined_scores_are_nan():
    assert math.isnan(evaluate(TRAIN, test=TEST, train=TRAIN)["ssott"])
    scores = evaluate(GENERATED[["age", "sex"]], test=TEST)
    undefined = [name for name in NAMES if math.isnan(scores[name])]
    assert undefined == ["srmse3", "srmse3_pooled", "ssott", "copies"]


def test_a_width_bins_by_the_floor():
    tables = [table.assign(age=table.age - 40) for table in (GENERATED, TEST, TRAIN)]
    binned = evaluate(tables[0], test=tables[1], train=tables[2], bins={"age": 7})
    tables = [table.assign(age=table.age // 7) for table in tables]
    assert binned == evaluate(tables[0], test=tables[1], train=tables[2]) | {
        "binned": {"age": "width 7"}
    }


def test_a_value_on_an_edge_starts_its_bin():
    test = column(np.arange(-50, 50) / 10)
    margin = Reference(test, bins={"x": 0.1}).evaluate(column([0.3, 0.39])).margin("x")
    assert len(margin) == 100 and margin.generated["[0.3, 0.4)"] == 1


def test_many_values_get_equal_mass_bins_unless_declared():
    test = column(np.r_[np.arange(200) ** 2.0, np.nan])
    margin = Reference(test).evaluate(column([-5, 1e9])).margin("x")
    assert (margin.test * 201).tolist() == pytest.approx([10] * 20 + [1])
    assert margin.generated[margin.generated > 0].index.tolist() == ["<= 81", "> 35721"]
    assert evaluate(test, test=test)["binned"] == {"x": "20 equal-mass bins"}
    assert evaluate(test, test=test, categorical="x")["binned"] == {}
    assert evaluate(test, test=test[:20])["binned"] == {}


@pytest.mark.parametrize("common", [0, 99])
def test_a_dominant_value_does_not_swallow_the_rest(common):
    test = column([common] * 970 + list(range(1, 31)))
    assert evaluate(column([common]), test=test)["srmse1"] == pytest.approx(0.06)


def test_weights_count_as_repeated_rows():
    repeats = np.random.default_rng(0).integers(0, 4, len(TEST))
    generated = GENERATED.assign(w=7, home=range(400))
    test = TEST.assign(w=repeats, home=1)
    weighted = evaluate(generated, test=test, train=TRAIN, weight="w", household="home")
    assert weighted == evaluate(GENERATED, test=TEST.loc[TEST.index.repeat(repeats)], train=TRAIN)


DAYS = pd.to_datetime(["2020-01-02", "2020-03-25", None])
SPELLINGS = [
    [
        column([3, 4, None], "Int64"),
        column([3.0, 4.0, np.nan]),
        column(["3", "4.0", None]),
        column([3, 4, None], "category"),
        column([3, "4", None], object),
    ],
    [column([0.1, 0.7], "float32"), column([0.1, 0.7]), column(["0.1", "0.70"])],
    [
        column([True, False]),
        column(["True", "false"]),
        column([1, 0]),
        column([True, False], "boolean"),
    ],
    [column(["02116", "10001"]), column([2116, 10001])],
    [column([2**60 + 1, 2**60 + 2]), column([str(2**60 + 1), str(2**60 + 2)])],
    [
        column(["NA", "b", None]),
        column(["NA", "b", None], "category"),
        column(["NA", "b", ""], object),
    ],
    [
        column(DAYS),
        column(DAYS.as_unit("s")),
        column(["2020-01-02", "2020-03-25", None]),
        column(["02/01/2020", "25/03/2020", None]),
        column(["1/2/2020", "3/25/2020", None]),
        column([dt.date(2020, 1, 2), dt.date(2020, 3, 25), None]),
    ],
]


@pytest.mark.parametrize("categorical", [None, "x"])
@pytest.mark.parametrize("tables", SPELLINGS)
def test_a_value_is_the_same_in_any_dtype(tables, categorical):
    for test in tables:
        reference = Reference(test, categorical=categorical)
        for generated in tables:
            coded = reference.evaluate(generated)
            assert coded.generated.codes.tolist() == coded.test.codes.tolist(), (test, generated)
            assert coded.sizes == [len(test)]


def test_codes_that_a_table_tells_apart_stay_apart():
    scores = evaluate(column(["01", "1", "02", "02"]), test=column(["01", "02"]))
    assert scores["structural_zeros"] == 0.25


def test_files_score_like_frames(tmp_path):
    tables = [
        table.assign(
            day=pd.Timestamp("2021-01-01") + pd.to_timedelta(table.age, "D"), rate=table.cars / 10
        )
        for table in (GENERATED, TEST, TRAIN)
    ]
    tables[0].to_csv(tmp_path / "generated.csv", index=False)
    tables[1].to_parquet(tmp_path / "test.parquet")
    tables[2].to_csv(
        tmp_path / "train.csv", index=False, sep=";", decimal=",", date_format="%d.%m.%Y"
    )
    expected = evaluate(tables[0], test=tables[1], train=tables[2], bins={"day": 7})
    files = {"test": tmp_path / "test.parquet", "train": tmp_path / "train.csv"}
    assert evaluate(tmp_path / "generated.csv", **files, bins={"day": 7}) == expected
    assert json.loads(json.dumps(expected))["binned"]["day"] == "width 7 days"


def test_declared_markers_are_missing():
    assert evaluate(column([1, -9]), test=column([1, np.nan]), missing=["-9"])["srmse1"] == 0


def test_the_details_name_what_is_wrong():
    generated = TEST.copy()
    generated.loc[generated.index[generated.age < 10][:7], "drives"] = True
    evaluation = Reference(TEST, TRAIN, bins={"age": 10}).evaluate(generated)
    assert evaluation.impossible_pairs().values.tolist() == [
        ["age", "[0, 10)", "drives", "True", 7, 7 / 900]
    ]
    assert evaluation.srmse(2)["columns"][0] == ("age", "drives")
    assert evaluation.srmse(3).srmse.mean() == pytest.approx(evaluation.scores["srmse3"])
    expected = TRAIN.cars.value_counts(normalize=True).sort_index().rename(str).to_dict()
    assert list(evaluation.margin("cars").train.items()) == list(expected.items())


def test_a_reference_is_not_changed_by_what_it_scores():
    reference = Reference(TEST, TRAIN)
    assert reference.evaluate(GENERATED.assign(sex="x")).scores["ssciot"] == 1
    assert reference.evaluate(GENERATED).scores == evaluate(GENERATED, test=TEST, train=TRAIN)


def test_a_sample_of_the_triples_is_declared(monkeypatch):
    monkeypatch.setattr(srmse, "MAX_SUBSETS", 15)
    wide = pd.concat([TEST, TEST.add_suffix("2").iloc[:, :2]], axis=1)
    scores = evaluate(wide[:100], test=wide)
    assert scores["sampled"] == {"srmse3": "15 of 20 subsets of columns"}


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"generated": GENERATED.assign(extra=1)}, "test table lacks.*'extra'"),
        ({"train": TRAIN.drop(columns="sex")}, "training table lacks.*'sex'"),
        ({"generated": GENERATED[:0]}, "generated table has no rows"),
        ({"generated": GENERATED.assign(age="old")}, "generated table.*'age' has 'old' in row 0"),
        ({"bins": {"agee": 5}}, "Did you mean 'age'"),
        ({"bins": {"age": 0}}, "positive number"),
        ({"bins": {"sex": 5}}, "'sex'.*not a number"),
        ({"bins": {"age": 5}, "categorical": ["age"]}, "Choose one"),
        ({"test": TEST.assign(w=-1), "weight": "w"}, "weight must be"),
        ({"privacy": True}, "need the training rows"),
        ({"weights": "w"}, "Did you mean 'weight'"),
    ],
)
def test_mistakes_are_named(changes, message):
    with pytest.raises(InputError, match=message):
        evaluate(**{"generated": GENERATED, "test": TEST} | changes)


def test_resampled_census_rows_score_their_known_figures(shared_data):
    names = "age weeks_worked employer_size sex education marital_status occupation class_of_worker"
    names += " employment_status household_status race citizenship"
    rows = pd.read_parquet(shared_data / "populations" / "cps.parquet", columns=names.split())
    reference = Reference(rows[3677:], rows[:3677], bins={"age": 5, "weeks_worked": 5})
    scores = reference.evaluate(rows[:3677].sample(102_400, replace=True, random_state=0)).scores
    assert scores["srmse3"] == pytest.approx(0.412, abs=0.01)
    assert (scores["ssciot"], scores["copies"]) == (0, 1)
    real = reference.held_out_scores
    assert [real["copies"], real["ssott"]] == pytest.approx([0.329, 0.6], abs=0.006)
    # The error of one split lies anywhere from 0.08 to 0.11.
    errors = [reference.halves(seed).srmse(3)["srmse"].mean() for seed in range(8)]
    assert np.mean(errors) == pytest.approx(0.09, abs=0.006)
    assert real["ssciot"] == pytest.approx(0.0005, abs=0.0002)
