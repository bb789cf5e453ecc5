import itertools
import math
from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from jaxgen.metrics.counting import Sample
from jaxgen.metrics.novelty import impossible_pairs, match_rows


@st.composite
def tables(draw):
    sizes = draw(st.lists(st.sampled_from([1, 2, 4, 7, 5000]), min_size=4, max_size=4))
    rng = np.random.default_rng(draw(st.integers(0, 1000)))
    generated, test, train = (rng.integers(0, sizes, (count, 4)) for count in (60, 30, 20))
    generated[:10], generated[10:20], generated[20:25] = train[:10], test[:10], generated[25]
    return sizes, generated, test, train


def pairs_of(row):
    return list(itertools.combinations(enumerate(row), 2))


@given(tables())
def test_row_scores_match_sets(case):
    sizes, generated, test, train = case
    found = match_rows(Sample(generated), Sample(test), Sample(train), sizes)
    new = [row for row in generated.tolist() if row not in train.tolist()]
    unseen = [row for row in new if row not in test.tolist()]
    assert found.copies() == pytest.approx(1 - len(new) / 60)
    assert found.structural_zeros() == pytest.approx(len(unseen) / 60)
    assert found.ssott() == pytest.approx(len(unseen) / len(new) if new else math.nan, nan_ok=True)


@given(tables())
def test_impossible_pairs_match_sets(case):
    sizes, generated, test, train = case
    real = {pair for row in [*test, *train] for pair in pairs_of(row)}
    offences = [[pair for pair in pairs_of(row) if pair not in real] for row in generated]
    samples = [Sample(test), Sample(train)]
    unseen = match_rows(Sample(generated), *samples, sizes).unseen
    found = impossible_pairs(Sample(generated), samples, sizes, unseen)
    assert found.rows.tolist() == [bool(pairs) for pairs in offences]
    listed = {
        tuple(zip(columns, codes, strict=True)): count
        for columns, codes, count in zip(found.columns, found.codes, found.counts, strict=True)
    }
    assert listed == Counter(itertools.chain(*offences))
    assert (np.diff(found.counts) <= 0).all()
