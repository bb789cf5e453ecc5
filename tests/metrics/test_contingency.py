import jax
import numpy as np
import pytest

from jaxgen.errors import InputError
from jaxgen.metrics.contingency import count_tables, layout, whole_weights

SIZES = [2, 200, 3, 5]
SUBSETS = [(0,), (3, 1), (0, 2, 3)]
rng = np.random.default_rng(0)
CODES = rng.integers(0, SIZES, (500, 4)).astype(np.uint8)


@pytest.mark.parametrize("weights", [None, rng.integers(0, 9, 500), rng.random(500)])
def test_tables_match_a_loop(weights):
    tables = np.asarray(count_tables(CODES, *layout(SIZES, SUBSETS), weights))
    for subset, table in zip(SUBSETS, tables, strict=True):
        expected = np.zeros([SIZES[column] for column in subset])
        for index, row in enumerate(CODES):
            expected[tuple(row[list(subset)])] += 1 if weights is None else weights[index]
        np.testing.assert_allclose(table[: expected.size], expected.ravel(), rtol=1e-5)
        assert not table[expected.size :].any()


def test_counts_stay_exact_past_the_reach_of_float32():
    weights = np.r_[2**24, np.ones(499, int)]
    tables = count_tables(np.zeros_like(CODES), *layout(SIZES, SUBSETS), weights)
    assert np.asarray(tables)[:, 0].tolist() == [2**24 + 499] * 3


def test_float_weights_have_a_gradient():
    first_cell = jax.jit(jax.grad(lambda w: count_tables(CODES, *layout(SIZES, [(0,)]), w)[0, 0]))
    np.testing.assert_array_equal(first_cell(np.ones(500)), CODES[:, 0] == 0)


def test_a_table_that_cannot_fit_is_refused():
    with pytest.raises(InputError, match="5000 x 5000 x 5000"):
        layout(np.full(3, 5000, np.int32), [(0, 1, 2)])


@pytest.mark.parametrize("scale", [1e-12, 1.0, 1e12])
def test_whole_weights_keep_their_proportions(scale):
    weights = np.random.default_rng(1).lognormal(size=1000) * scale
    whole = whole_weights(weights)
    np.testing.assert_allclose(whole / whole.sum(), weights / weights.sum(), atol=4e-9, rtol=0)
