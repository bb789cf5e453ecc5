import numpy as np
import pandas as pd
import pytest

import jaxgen
from jaxgen.assessment.reviewing import review


@pytest.fixture(scope="module")
def train():
    rng = np.random.default_rng(0)
    days = pd.date_range("2024-01-01", periods=100).strftime("%d/%m/%Y")
    x = ["N"] * 30 + list(rng.normal(size=970).round(3).astype(str))
    code = rng.choice(["250.1", "250.10"], 1000)
    return pd.DataFrame({"x": x, "day": rng.choice(days, 1000), "code": code})


@pytest.fixture(scope="module")
def model(train):
    return jaxgen.fit(train, model="clone", categorical="code")


@pytest.mark.parametrize("markers", [0, 2, 30])
def test_a_model_brings_its_marker(model, train, markers):
    test = train[30 - markers :][:200]
    margin = review(model, test=test, train=train, n=1000).evaluation.margin("x")
    assert margin.loc["(missing)"].tolist() == pytest.approx([0.03, markers / 200, 0.03], abs=2e-3)


def test_a_model_brings_its_date_order_and_its_spelling_of_codes(model, tmp_path):
    (tmp_path / "test.csv").write_text("x,day,code\nN,03/04/2024,250.10\nN,03/04/2024,250.10\n")
    evaluation = review(model, test=tmp_path / "test.csv", n=1000).evaluation
    assert evaluation.margin("day").test["2024-04-03"] == 1
    assert evaluation.margin("code").test.to_dict() == {"250.1": 0, "250.10": 1}
