import jax
import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from jaxgen.layout import Batch, Data, padded_size
from jaxgen.training.batches import draw_batches, hold_out_fold

LENGTH = 96
draw = jax.jit(draw_batches, static_argnums=2)
view = jax.jit(hold_out_fold(0.2))


def numbered(rows):
    batch = Batch(None, None, np.float32(np.arange(LENGTH) < rows), np.arange(LENGTH))
    return Data(batch, None, np.int32(rows), None)


@given(st.integers(1, LENGTH), st.integers(0, 1000))
def test_an_epoch_visits_real_rows_evenly_and_never_the_padding(rows, seed):
    visited = draw(jax.random.key(seed), numbered(rows), (12, 8)).extra
    visits = np.bincount(np.ravel(visited), minlength=LENGTH)
    assert visits[rows:].sum() == 0
    assert visits[:rows].min() == LENGTH // rows
    assert visits[:rows].max() == -(-LENGTH // rows)


@given(st.integers(2, LENGTH), st.integers(0, 7))
def test_a_fold_splits_the_rows(rows, member):
    data = view(member, numbered(rows))
    trained, held = (set(np.asarray(b.extra)[np.asarray(b.weights) > 0]) for b in data[:2])
    assert trained and held
    assert not trained & held
    assert trained | held == set(range(rows))


@given(st.integers(1, 10**8))
def test_padding_adds_at_most_a_quarter(size):
    assert size <= padded_size(size) <= 1.25 * size
