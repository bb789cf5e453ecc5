import itertools
import math
from collections import Counter

import jax
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from jaxgen.metrics.counting import Sample
from jaxgen.metrics.srmse import choose_subsets, srmse, traced_srmse


def shares(codes, subset, weights=None):
    weights = np.ones(len(codes)) if weights is None else weights
    table = Counter()
    for row, share in zip(codes[:, subset].tolist(), weights / weights.sum(), strict=True):
        table[tuple(row)] += share
    return table


def by_loop(generated, test, order, weights=None):
    """Each subset's SRMSE, and the pooled one."""
    each, squared, cells = [], 0, 0
    for subset in itertools.combinations(range(test.shape[1]), order):
        ours, theirs = shares(generated, subset), shares(test, subset, weights)
        error = sum((ours[cell] - theirs[cell]) ** 2 for cell in {*ours, *theirs})
        size = math.prod(len(set(test[:, column])) for column in subset)
        each.append(math.sqrt(size * error))
        squared, cells = squared + error, cells + size
    return each, math.sqrt(squared / cells) / (len(each) / cells)


@given(
    st.lists(st.sampled_from([1, 2, 5, 12, 5000]), min_size=4, max_size=4),
    st.booleans(),
    st.integers(0, 1000),
)
def test_srmse_matches_a_loop(sizes, weighted, seed):
    rng = np.random.default_rng(seed)
    generated, test = rng.integers(0, sizes, (90, 4)), rng.integers(0, sizes, (40, 4))
    generated[:20] = test[:20]
    weights = rng.lognormal(size=40) if weighted else None
    for order, errors in srmse(Sample(generated), Sample(test, weights), sizes).items():
        each, pooled = by_loop(generated, test, order, weights)
        np.testing.assert_allclose(errors.values, each, rtol=1e-6, atol=1e-7)
        assert (errors.mean, errors.pooled) == pytest.approx((np.mean(each), pooled), abs=1e-6)


def test_an_order_above_the_width_is_undefined():
    sample = Sample(np.array([[0, 1], [1, 0]]))
    errors = srmse(sample, sample, [2, 2])
    assert errors[2].mean == 0
    assert math.isnan(errors[3].mean) and math.isnan(errors[3].pooled)


def test_too_many_subsets_are_sampled_evenly_and_repeatably():
    chosen = choose_subsets(100, 3, 5000)
    assert chosen == choose_subsets(100, 3, 5000)
    assert len(set(chosen)) == 5000 and all(0 <= a < b < c < 100 for a, b, c in chosen)
    uses = np.bincount(np.ravel(chosen))
    assert uses.min() > 100 and uses.max() < 200


def test_the_traced_score_matches_a_loop_and_ignores_padding():
    sizes, rng = [3, 4, 2, 6], np.random.default_rng(0)
    generated, test = rng.integers(0, sizes, (2, 80, 4)), rng.integers(0, [3, 4, 2, 5], (60, 4))
    test[50:, 3] = 5
    weights = np.r_[rng.random(50), np.zeros(10)]
    found = jax.jit(jax.vmap(lambda rows: traced_srmse(rows, test, sizes, 3, weights)))(generated)
    expected = [np.mean(by_loop(rows, test[:50], 3, weights[:50])[0]) for rows in generated]
    np.testing.assert_allclose(found, expected, rtol=1e-5)


def test_the_traced_score_stays_small_on_columns_with_many_values():
    test = np.random.default_rng(0).integers(0, 5000, (300, 3))
    score = jax.jit(lambda rows: traced_srmse(rows, test, [5000] * 3, 3))
    assert score(test) == 0 < score(test[::-1] // 2)
