import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from jaxgen.assessment.ranking import rank

EVEN = np.full(400, 1 / 400)


def from_rows(losses, shares=EVEN):
    return rank([[own @ shares] for own in losses], losses, shares)


def test_row_noise_gives_the_paired_z_test():
    rng = np.random.default_rng(0)
    losses = rng.gamma(2, 1, 400) + rng.normal([[5.0], [5.01]], 0.2, (2, 400))
    gaps = losses[1] - losses[0]
    table = from_rows(losses)
    assert table["chance_best"][0] == pytest.approx(
        stats.norm.cdf(gaps.mean() / stats.sem(gaps)), abs=0.02
    )
    width = table["loss_high"][0] - table["loss_low"][0]
    assert width == pytest.approx(2 * 1.96 * stats.sem(losses[0]), rel=0.05)


def test_a_small_steady_lead_is_sure_although_the_intervals_overlap():
    shared = np.random.default_rng(0).gamma(2, 1, 400)
    table = from_rows(np.stack([shared + 0.01, shared]))
    assert table["loss_low"][0] < table["loss"][1]
    assert table[["rank", "rank_low", "rank_high"]].to_numpy().tolist() == [[2] * 3, [1] * 3]


def test_seed_noise_gives_students_interval():
    seeds = [1.0, 1.1, 1.3, 1.2]
    row = rank([seeds], np.zeros((1, 400)), EVEN).iloc[0]
    expected = stats.t.interval(0.95, 3, np.mean(seeds), stats.sem(seeds))
    assert (row["loss_low"], row["loss_high"]) == pytest.approx(expected, abs=0.01)


def test_equal_models_share_the_first_rank():
    shared = np.random.default_rng(0).gamma(2, 1, 400)
    table = from_rows(np.stack([shared, shared, shared + 1]))
    assert table["rank"].tolist() == [1, 1, 3]
    assert table["chance_best"].tolist() == [0.5, 0.5, 0]


@given(st.integers(0, 1000))
def test_intervals_hold_their_estimates(seed):
    rng = np.random.default_rng(seed)
    table = rank(rng.random((3, 2)).tolist(), rng.random((3, 400)), rng.dirichlet(np.ones(400)))
    assert table["chance_best"].sum() == pytest.approx(1)
    for name in ("rank", "loss"):
        assert table[name].between(table[f"{name}_low"], table[f"{name}_high"]).all()
