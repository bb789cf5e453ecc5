import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from hypothesis import given
from hypothesis import strategies as st
from sklearn.linear_model import LogisticRegression, QuantileRegressor

import jaxgen
from jaxgen.models import linear_fits


def pinball(error, level, weights):
    return weights @ np.maximum(level * error, (level - 1) * error)


@given(st.integers(0, 1000), st.sampled_from([0.005, 0.1, 0.5, 0.95]), st.booleans())
def test_the_solver_reaches_the_linear_programs_optimum(seed, level, sparse):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(60, 3))
    design = np.c_[np.ones(60), x, x[:, 0] - x[:, 1]]  # collinear
    y, weights = (x[:, 0] + rng.standard_t(2, 60)).round(1), rng.uniform(0.1, 2, 60)
    given_design = scipy.sparse.csr_array(design) if sparse else design
    ours = design @ linear_fits.fit_quantile(given_design, y, weights, level, 0.0)
    theirs = QuantileRegressor(quantile=level, alpha=0).fit(x, y, weights).predict(x)
    expected = pinball(y - theirs, level, weights)
    assert pinball(y - ours, level, weights) == pytest.approx(expected, rel=1e-4)


def test_the_logit_agrees_with_scikit_learn():
    rng = np.random.default_rng(0)
    x, weights = rng.normal(size=(300, 2)), rng.uniform(0.5, 2, 300)
    codes = np.argmax(np.c_[x, np.zeros(300)] + rng.gumbel(size=(300, 3)), axis=1)
    ours = linear_fits.fit_logit(np.c_[np.ones(300), x], codes, weights, 3)
    theirs = LogisticRegression().fit(x, codes, weights)
    np.testing.assert_allclose(ours[1:], theirs.coef_.T, atol=0.01)


@pytest.fixture(scope="module")
def table():
    rng = np.random.default_rng(0)
    x, kind = rng.uniform(0, 2, 800), rng.choice(["a", "b", "c"], 800)
    noise = rng.normal(size=800)
    y = 100 + 3 * x + 2 * (kind == "b") + (1 + x) * noise
    return pd.DataFrame(
        {
            "x": x,
            "kind": kind,
            "y": y,
            "z": x - noise + 0.5 * rng.normal(size=800),
            "late": np.where(rng.random(800) < x / 2, "yes", "no"),
            "weight": rng.uniform(0.5, 2, 800),
        }
    )


@pytest.fixture(scope="module")
def model(table):
    return jaxgen.fit(
        table, target=["y", "z", "late"], weight="weight", model="quantile_regression"
    )


def test_quantiles_agree_with_scikit_learn(table, model):
    design = pd.get_dummies(table[["x", "kind"]], drop_first=True)
    ours = model.quantile([0.1, 0.5, 0.9], given=table)["y"]
    for level in ours:
        theirs = QuantileRegressor(quantile=level, alpha=0).fit(design, table.y, table.weight)
        np.testing.assert_allclose(ours[level], theirs.predict(design), atol=2e-3)


def test_the_cdf_inverts_the_quantiles(table, model):
    rows = table.assign(y=model.quantile([0.33, 0.5, 0.9], given=table)["y"][0.33])
    np.testing.assert_allclose(model.cdf(rows)[:, 0], 0.33, atol=1e-3)


def test_draws_keep_the_targets_dependence_and_a_categorys_share(model):
    rows = model.sample(4000, given={"x": 1.6, "kind": "a"})
    assert rows.y.corr(rows.z) == pytest.approx(-0.89, abs=0.05)
    assert np.mean(rows.late == "yes") == pytest.approx(0.8, abs=0.06)


def test_more_features_than_rows_still_gives_a_spread():
    rng = np.random.default_rng(0)
    wide = pd.DataFrame(rng.normal(size=(220, 31))).add_prefix("x").rename(columns={"x30": "y"})
    model = jaxgen.fit(wide[:20], target="y", model="quantile_regression")
    assert model.score(wide[20:])["coverage90"] > 0.6
