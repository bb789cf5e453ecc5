import numpy as np
import pandas as pd
import pytest

from jaxgen.errors import InputError
from jaxgen.evaluation.reference import evaluate


def people(count, seed):
    rng = np.random.default_rng(seed)
    age = rng.integers(0, 90, count)
    income = np.where(age < 16, np.nan, rng.lognormal(10, 1, count))
    job, sex = rng.choice(list("abcdefgh"), count), rng.choice(["f", "m"], count)
    return pd.DataFrame({"age": age, "income": income, "job": job, "sex": sex})


def households(count, seed):
    """Persons too plain to be told apart singly, in households that can be."""
    rng = np.random.default_rng(seed)
    home = np.repeat(np.arange(count), rng.integers(3, 9, count))
    age, area = rng.integers(0, 16, len(home)), rng.choice(list("nsew"), count)[home]
    return pd.DataFrame({"home": home, "age": age, "area": area})


TRAIN, TEST = people(400, 0), people(1000, 1)


def assert_exposed(scores):
    assert scores["membership_auc_low"] > 0.9
    assert scores["membership_tpr"] > 0.5
    assert scores["attribute_excess_low"] > 0.3
    assert scores["closer_to_train"] > 0.9


def assert_at_chance(scores):
    assert scores["membership_auc_low"] < 0.5 < scores["membership_auc_high"]
    assert scores["membership_tpr"] < 0.05
    assert scores["attribute_excess_low"] < 0 < scores["attribute_excess_high"]
    assert scores["closer_to_train"] == pytest.approx(0.5, abs=0.07)


def test_resampled_training_rows_fail():
    clone = TRAIN.sample(3000, replace=True, random_state=0)
    assert_exposed(evaluate(clone, test=TEST, train=TRAIN, privacy=True))


def test_a_little_noise_does_not_hide_copies():
    noisy = TRAIN.assign(income=TRAIN.income * 1.001, age=TRAIN.age + 0.1)
    scores = evaluate(noisy, test=TEST, train=TRAIN, privacy=True)
    assert scores["membership_auc"] > 0.85 and scores["closer_to_train"] > 0.85


def test_bins_do_not_hide_copies():
    scores = evaluate(TRAIN, test=TEST, train=TRAIN, privacy=True, bins={"age": 100, "income": 1e9})
    assert_exposed(scores)


def test_fresh_rows_pass():
    scores = evaluate(people(2000, 2), test=TEST, train=TRAIN, privacy=True)
    assert_at_chance(scores)
    assert all(type(value) is float for name, value in scores.items() if name != "binned")


def test_copied_households_fail_whatever_their_ids_and_order():
    train, test = households(300, 0), households(600, 1)
    clone = train.assign(home="new" + train.home.astype(str)).sample(frac=1, random_state=0)
    by_person = evaluate(clone.drop(columns="home"), test=test, train=train, privacy=True)
    assert by_person["membership_auc"] < 0.6
    assert_exposed(evaluate(clone, test=test, train=train, privacy=True, household="home"))
    fresh = households(1000, 2)
    assert_at_chance(evaluate(fresh, test=test, train=train, privacy=True, household="home"))


def test_what_the_attacks_need_is_named():
    with pytest.raises(InputError, match="at least 20 test rows, not 5"):
        evaluate(TRAIN, test=TEST[:5], train=TRAIN, privacy=True)
    real = households(30, 0)
    options = {"test": real, "train": real, "privacy": True, "household": "home"}
    with pytest.raises(InputError, match="generated table lacks the household column 'home'"):
        evaluate(real.drop(columns="home"), **options)
    with pytest.raises(InputError, match="'home' has no value in row 3"):
        evaluate(real.assign(home=real.home.mask(real.index == 3)), **options)
