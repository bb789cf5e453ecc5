import itertools

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from jaxgen.metrics import covering
from jaxgen.metrics.counting import ROWS_WORTH_SHARING, Sample, cell_ids, joint_counts


def all_subsets(width):
    return [s for order in (1, 2, 3) for s in itertools.combinations(range(width), order)]


@given(st.lists(st.integers(1, 40), min_size=1, max_size=10), st.integers(1, 20_000), st.randoms())
def test_a_cover_holds_each_subset_once_within_its_size(sizes, limit, random):
    wanted = [subset for subset in all_subsets(len(sizes)) if random.random() < 0.8]
    blocks = list(covering.cover(sizes, wanted, limit))
    assert sorted(subset for block in blocks for subset in block.subsets) == sorted(wanted)
    for block in blocks:
        assert all(set(subset) <= set(block.columns) for subset in block.subsets)
        assert covering.n_cells(sizes, block.columns) <= limit or block.columns in wanted


def test_a_cover_needs_far_fewer_passes_than_there_are_triples():
    assert len(list(covering.cover([8] * 12, all_subsets(12), 8**6))) <= 25


def test_rows_shared_between_devices_are_each_counted_once():
    sizes, rng = [3, 7, 2, 5], np.random.default_rng(0)
    codes = rng.integers(0, sizes, (ROWS_WORTH_SHARING + 12_345, 4), dtype=np.uint8)
    counted = dict(joint_counts([Sample(codes), Sample(codes[:10])], sizes, all_subsets(4)))
    assert sorted(counted) == sorted(all_subsets(4))
    for subset, counts in counted.items():
        cells = np.ravel_multi_index(codes[:, subset].T, [sizes[column] for column in subset])
        expected = [np.bincount(part, minlength=counts.shape[1]) for part in (cells, cells[:10])]
        np.testing.assert_array_equal(counts, expected)


def test_rows_wider_than_64_bits_are_told_apart():
    # Row i differs from the last row in column i alone, which a wrapped key would lose.
    codes = np.eye(201, 200, dtype=np.uint8)
    (ours, theirs), cells = cell_ids([Sample(codes), Sample(codes[::-1])], [2] * 200, range(200))
    assert len(set(ours)) == 201 and ours.max() < cells
    np.testing.assert_array_equal(ours, theirs[::-1])
