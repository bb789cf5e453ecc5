import jax
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import special

from jaxgen.errors import InputError
from jaxgen.layout import UNKNOWN, FieldSpec, Rows
from jaxgen.nets.coding import Coding

CODING = Coding(
    [
        FieldSpec("nominal", 3),
        FieldSpec("continuous", 2, missing=True),
        FieldSpec("nominal", 1),
        FieldSpec("continuous", 1),
    ]
)
ROWS = Rows(
    np.array([[2, 0, 0, 0], [0, 1, 0, 0], [UNKNOWN, 0, 0, 0]], np.int32),
    np.array([[0, 1.5, 0, -2], [0, 9, 0, 3], [0, 0.5, 0, 0]], np.float32),
)
softmax = jax.jit(CODING.softmax)


def test_a_vector_holds_values_then_one_hot_codes():
    expected = [[1.5, -2, 0, 0, 1, 1, 0, 1], [0, 3, 1, 0, 0, 0, 1, 1], [0.5, 0, 0, 0, 0, 1, 0, 1]]
    np.testing.assert_array_equal(jax.jit(CODING.encode)(ROWS), expected)


def test_decoding_undoes_encoding():
    rows = jax.jit(lambda rows: CODING.decode(*CODING.split(CODING.encode(rows))))(ROWS)
    np.testing.assert_array_equal(rows.codes[:2], ROWS.codes[:2])
    np.testing.assert_array_equal(rows.values[0], ROWS.values[0])


@given(st.integers(0, 10_000), st.sampled_from([1.0, 300.0]))
def test_each_field_has_a_softmax_of_its_own(seed, size):
    logits = np.random.default_rng(seed).normal(0, size, (4, 6)).astype(np.float32)
    probs, one_hot = softmax(logits)
    for own in (np.s_[:, :3], np.s_[:, 3:5], np.s_[:, 5:]):
        np.testing.assert_allclose(probs[own], special.softmax(logits[own], axis=1), atol=1e-5)
        np.testing.assert_array_equal(np.argmax(one_hot[own], axis=1), logits[own].argmax(axis=1))


def test_too_many_categories_are_refused():
    with pytest.raises(InputError, match="20,000 categories"):
        Coding([FieldSpec("nominal", 20_000)])
