import numpy as np
import pandas as pd
import pytest

import jaxgen
from jaxgen.fitting.problem import define_problem


@pytest.fixture
def table():
    rng = np.random.default_rng(0)
    return pd.DataFrame(
        {
            "x": rng.normal(size=50),
            "shop": rng.integers(1, 4, 50),
            "y": np.r_[np.nan, np.nan, rng.normal(size=48)],
            "w": np.r_[np.ones(45), 3, 3, 0, 0, 0],
        }
    )


def test_rows_without_weight_or_target_are_left_out_and_counted(table):
    problem = define_problem(table, target="y", weight="w")
    assert problem.notes == (
        "Left out 3 rows of weight zero.",
        "Left out 2 rows with a missing target.",
    )
    assert problem.kept.tolist() == list(range(2, 47))
    data = problem.data(seed=0)
    assert data.rows == 45 < len(data.train.weights)
    assert data.train.weights.sum() == pytest.approx(45)
    assert data.train.weights.max() == pytest.approx(3 * data.train.weights[:45].min())


def test_columns_keep_the_tables_order_and_take_overrides(table):
    schema = define_problem(table, target="Y", columns=["shop"], categorical="shop").schema
    assert [(c.name, c.kind) for c in schema.columns] == [("shop", "category"), ("y", "real")]
    assert [c.name for c in define_problem(table, ignore="x", weight="w").schema.columns] == [
        "shop",
        "y",
    ]


@pytest.mark.parametrize(
    ("cells", "labels"),
    [
        ("250.1 250.10 401.9", ("250.1", "250.10", "401.9")),
        ("None 1 2", ("1", "2", "None")),
        ("NA 1 2", (1, 2)),
        ("0.50 1.25", (0.5, 1.25)),
    ],
)
def test_categories_stay_text_only_if_numbers_would_lose_one(tmp_path, cells, labels):
    (tmp_path / "t.csv").write_text("\n".join(["code", *cells.split()]))
    (column,) = define_problem(tmp_path / "t.csv", categorical="Code").schema.columns
    assert column.labels == labels


def test_settings_take_text_and_dotted_keys(table):
    overrides = {"epochs": "3", "stratified": "false", "encoding": {"max_cells": 4}, "fold": 0}
    config = define_problem(table, config=overrides).config
    assert (config.epochs, config.stratified, config.encoding.max_cells, config.fold) == (
        3,
        False,
        4,
        0,
    )


@pytest.mark.parametrize(
    ("choices", "message"),
    [
        ({"target": "shpo"}, "Did you mean 'shop'"),
        ({"model": "maskd"}, "Did you mean 'masked'"),
        ({"config": {"epocs": 3}}, "Did you mean 'epochs'"),
        ({"config": {"epochs": 0}}, "at least 1"),
        ({"config": {"learning_rate": "fast"}}, "must be a number"),
        ({"model": "mixture"}, "needs a target"),
        ({"model": "bn_hill", "target": "y"}, "'mixture' does this job"),
        ({"target": "y", "ignore": "y"}, "both a target and ignored"),
        ({"target": "y", "household": "shop"}, "cannot be used with a target"),
        ({"weight": "x"}, "'x'.*row"),
        ({"ignore": ["x", "shop", "y", "w"]}, "No column is left"),
        ({"seed": -1}, "seed must be"),
    ],
)
def test_mistakes_are_refused_before_training(table, choices, message):
    with pytest.raises(jaxgen.InputError, match=message):
        jaxgen.fit(table, **choices)
