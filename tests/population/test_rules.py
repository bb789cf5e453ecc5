import dataclasses
import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import jaxgen
from jaxgen.configs.masked import QUICK
from jaxgen.population.roster import Roster
from jaxgen.population.rules import enforcing
from jaxgen.population.rules.rulebook import Rulebook, parse_rules
from jaxgen.tables.inference import infer_columns

RULES = ["age < 16 implies not driver", "total == rent + food"]
pytestmark = pytest.mark.xdist_group("rules")


@pytest.fixture(scope="module")
def survey():
    rng = np.random.default_rng(0)
    age, (rent, food) = rng.integers(10, 26, 1000), rng.uniform(1, 9, (2, 1000)).round(2)
    driver = (age >= 16) & (rng.random(1000) < 0.7)
    frame = pd.DataFrame({"age": age, "driver": driver, "rent": rent, "food": food})
    frame.loc[[3, 8], ["age", "driver"]] = [5, True]
    return frame.assign(total=(rent + food).round(2))


@pytest.fixture(scope="module")
def model(survey):
    return jaxgen.fit(survey, rules=RULES, config=QUICK | {"members": 1})


@pytest.fixture(autouse=True)
def small_rounds(monkeypatch):
    """Redraws then share one compiled block."""
    monkeypatch.setattr(enforcing, "_ROUND_ROWS", 1024)
    monkeypatch.setattr(enforcing, "_PATIENCE_ROWS", 8192)


def test_no_row_breaks_a_rule_and_the_rest_is_kept(model, survey):
    drawn = model.sample(1000)
    assert len(drawn) == 1000
    assert drawn.dtypes.equals(survey.dtypes)
    assert not (drawn["driver"] & (drawn["age"] < 16)).any()
    np.testing.assert_allclose(drawn["total"], drawn["rent"] + drawn["food"])
    np.testing.assert_allclose(drawn.mean(), survey.mean(), rtol=0.05)


def test_training_rows_that_break_a_rule_are_reported_and_left_out(model):
    (note,) = model.notes
    assert note.startswith("2 of 1,000 training rows break the rule 'age < 16")
    assert note.endswith("row 3, row 8.")
    assert model.sample(1000)["age"].min() == 10


def test_only_what_a_rule_claims_is_drawn_again(model):
    strict = dataclasses.replace(model, rules=("age >= 22 implies not driver",))
    free, bound = model.base.sample(1000), strict.sample(1000)
    assert not bound.loc[bound["age"] >= 22, "driver"].any()
    pd.testing.assert_frame_equal(bound.drop(columns="driver"), free.drop(columns="driver"))


def test_given_columns_are_kept(model):
    strict = dataclasses.replace(model, rules=("driver implies age > 23",))
    drawn = strict.sample(200, given={"driver": [True, False]})
    assert drawn["driver"].tolist() == [True] * 200 + [False] * 200
    assert drawn["age"][:200].min() == 24


def test_a_given_total_is_split_between_its_parts(model):
    drawn = model.sample(500, given={"total": 8.37})
    np.testing.assert_allclose(drawn["rent"] + drawn["food"], 8.37)
    assert drawn[["rent", "food"]].min().min() >= 1
    assert drawn["rent"].mean() == pytest.approx(8.37 / 2, abs=0.8)


def test_a_given_total_over_members_moves_the_largest_amount():
    homes, persons = pd.DataFrame({"y": [9.5, 50.5]}), pd.DataFrame({"x": [1.5, None, 6.25, 2.0]})
    book = Rulebook(
        parse_rules("y == sum(x)"), *map(infer_columns, (homes, persons)), {"x": (0, 10)}
    )
    solved = book.computed(Roster(homes, persons, np.array([3, 1])), fixed=["y"])
    np.testing.assert_array_equal(solved.persons["x"], [1.5, np.nan, 8.0, 2.0])


@pytest.mark.parametrize("fixed", [{"age": 12, "driver": True}, {"total": 100}])
def test_an_impossible_request_is_refused(model, fixed):
    with pytest.raises(jaxgen.InputError, match=f"No row with {next(iter(fixed))} = .* the rule"):
        model.sample(5, given=fixed)


def test_save_and_load(model, tmp_path):
    model.save(tmp_path / "model")
    pd.testing.assert_frame_equal(jaxgen.load(tmp_path / "model").sample(500), model.sample(500))
    assert len(model.sample(0)) == 0


@pytest.mark.parametrize(
    ("rule", "message"),
    [
        ("agee > 3", "Did you mean 'age'"),
        ("rent > 5 implies not age", "takes 'age' as true or false"),
        ("age = 3", "Write =="),
        ("age > 99", "0 of the 1,000 training rows"),
        ("count(driver) > 0", "--household"),
        ("driver implies age > 3 implies rent > 0", "twice"),
        ("open('x')", "Unknown function"),
        ("", "A rule is text"),
        (7, "A rule is text"),
    ],
)
def test_bad_rules_are_refused_before_training(survey, rule, message):
    with pytest.raises(jaxgen.InputError, match=message):
        jaxgen.fit(survey, rules=rule)


def test_a_mistyped_category_is_named(caplog):
    table = {"job": ["Retired", "Clerk"] * 5, "age": [70, 30] * 5}
    jaxgen.fit(table, rules="job == 'Retird' implies age > 60", model="clone")
    assert "Did you mean 'Retired'" in caplog.text


def offenders(rule, table):
    frame = pd.DataFrame(table)
    (bound,) = Rulebook(parse_rules(rule), infer_columns(frame)).rules
    return bound.offenders(Roster.of_rows(frame)).tolist()


@pytest.mark.parametrize(
    ("rule", "table"),
    [
        ("a <= b", {"a": ["25/01/2024", "03/03/2024"], "b": ["02/02/2024", "28/02/2024"]}),
        ("pay > 1000", {"pay": ["$1,200.50", "$999.00"]}),
        ("a == b + 0.2", {"a": [0.3, 0.4], "b": [0.1, 0.1]}),
        (
            "`a implies b` == 'count(é)' IMPLIES X > 1",
            {"a implies b": ["count(é)"] * 2, "x": [2, 1]},
        ),
        ("min(a, b) > 0", {"a": [1, 1], "b": [1, 0]}),
        ("a > 0", {"a": [1, None]}),
    ],
)
def test_the_first_row_obeys_and_the_second_does_not(rule, table):
    assert offenders(rule, table) == [False, True]


@given(st.lists(st.lists(st.integers(0, 9), min_size=1, max_size=5), min_size=1, max_size=6))
def test_aggregates_match_a_loop(groups):
    persons = pd.DataFrame({"x": np.concatenate(groups)})
    homes = pd.DataFrame({"y": np.full(len(groups), 0.5)})
    roster = Roster(homes, persons, np.array([len(group) for group in groups]))
    columns = infer_columns(homes), infer_columns(persons, numeric="x")
    for formula, loop in {
        "count()": len,
        "count(x > 4) + sum(x)": lambda xs: sum(x > 4 for x in xs) + sum(xs),
        "max(x) - min(x)": lambda xs: max(xs) - min(xs),
        "mean(x) * count()": sum,
        "any(x == 3) + 2 * all(x > 0)": lambda xs: (3 in xs) + 2 * all(xs),
        "count(x == max(x))": lambda xs: xs.count(max(xs)),
    }.items():
        computed = Rulebook(parse_rules(f"{formula} == y"), *columns).computed(roster)
        assert computed.households["y"].tolist() == pytest.approx(list(map(loop, groups)))


@pytest.mark.parametrize(
    ("rule", "broken"),
    [
        ("depart <= '08:30'", [False, True, True]),
        ("depart >= '8:45'", [True, False, False]),
        ("depart in ['08:30', '09:15']", [False, False, True]),
        ("start >= '03/02/2024'", [True, False, False]),
        ("end - start <= 30", [False, False, True]),
        ("end <= start + 30", [False, False, True]),
        ("a + b + c == 1", [False, True, True]),
        ("a + b <= c", [True, False, True]),
    ],
)
def test_dates_times_and_sums_compare_by_meaning(rule, broken):
    frame = pd.DataFrame(
        {
            "depart": ["08:30", "09:15", "10:00"],
            "start": ["25/01/2024", "10/02/2024", "15/03/2024"],
            "end": ["2024-01-30", "2024-03-11", "2024-04-15"],
            "a": [0.7, 0.1, 0.5],
            "b": [0.2, 0.2, 0.5],
            "c": [0.1, 0.3, 0.5],
        }
    )
    (found,) = Rulebook(parse_rules(rule), infer_columns(frame)).rules
    assert found.broken(Roster.of_rows(frame)).tolist() == broken


def test_a_used_model_can_be_pickled(model):
    drawn = model.sample(1000)
    pd.testing.assert_frame_equal(pickle.loads(pickle.dumps(model)).sample(1000), drawn)
