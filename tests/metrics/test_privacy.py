import numpy as np
import pytest
from scipy import stats

from jaxgen.metrics import neighbours, privacy
from jaxgen.metrics.neighbours import Space, distinct_records, nearest

SPACE = Space(np.array([True, True, False, False]), unit=80)


def draw(rng, count, sizes=(81, 81, 6, 6)):
    return rng.integers(0, sizes, (count, 4)).astype(np.int32)


@pytest.mark.parametrize("hide", [False, True])
def test_the_search_matches_a_loop(hide):
    rng = np.random.default_rng(0)
    records, queries = draw(rng, 9000, (81, 30, 3, 2)), draw(rng, 150, (81, 30, 4, 2))
    records[::50, 0] = queries[::9, 0] = SPACE.missing
    hidden = rng.integers(0, 4, 150) if hide else None
    searched = distinct_records(records)
    assert len(searched.counts) > neighbours.RECORD_BLOCK
    found = nearest(queries, searched, SPACE, hidden)
    for index, query in enumerate(queries):
        apart = np.abs(records - query)
        parts = np.where(SPACE.ordered, np.minimum(apart, 80), 80 * (apart > 0))
        distances = parts.sum(axis=1) - (parts[:, hidden[index]] if hide else 0)
        tied = distances == distances.min()
        assert (found.distance[index], found.ties[index]) == (distances.min(), tied.sum())
        if hide:
            assert found.agreeing[index] == (parts[tied, hidden[index]] <= 2).sum()


def test_the_auc_matches_scipy_and_its_interval_the_textbook_one():
    rng = np.random.default_rng(0)
    members, outsiders = rng.integers(0, 30, 400), rng.integers(0, 30, 300)
    auc = privacy.roc_summary(members, outsiders, rng).auc
    assert auc.value == pytest.approx(stats.mannwhitneyu(members, outsiders).statistic / 120_000)
    assert auc.high - auc.low == pytest.approx(2 * 1.96 * np.sqrt(701 / 12 / 120_000), rel=0.15)


def test_the_true_positive_rate_is_read_at_one_false_positive_in_a_hundred():
    rng = np.random.default_rng(0)
    members = np.r_[np.full(30, 197.5), np.full(70, 0.5)]
    assert privacy.roc_summary(members, np.arange(200), rng).true_positive_rate.value == 0.3
    tied = privacy.roc_summary(np.zeros(50), np.zeros(50), rng)
    assert (tied.auc.value, tied.true_positive_rate.value) == pytest.approx((0.5, 0.01))


def test_ties_count_as_half():
    rng = np.random.default_rng(0)
    real = draw(rng, 100)
    assert privacy.closer_to_train(draw(rng, 200), real, real[::-1], SPACE, rng) == 0.5


@pytest.mark.parametrize("sizes", [(81, 81, 6, 6), (2, 2, 2, 2)])
def test_a_small_holdout_does_not_make_fresh_rows_look_copied(sizes):
    rng = np.random.default_rng(0)
    fresh, train, test = (draw(rng, count, sizes) for count in (2000, 2000, 500))
    assert privacy.closer_to_train(fresh, train, test, SPACE, rng) == pytest.approx(0.5, abs=0.07)


def test_a_small_holdout_and_few_queries_do_not_hide_copies(monkeypatch):
    monkeypatch.setattr(privacy, "MOST_QUERIES", 100)
    rng = np.random.default_rng(0)
    train, test = draw(rng, 5000), draw(rng, 250)
    assert privacy.closer_to_train(train, train, test, SPACE, rng) > 0.9
    assert privacy.membership(distinct_records(train), train, test, SPACE, rng).auc.value > 0.95
