import jax
import numpy as np

from jaxgen.rehearsal import rehearsable, rehearsing


def test_a_rehearsal_gives_zeros_and_leaves_the_program_traced():
    traced = []
    inner = rehearsable(jax.jit(lambda x: x + 1))

    def outer(x):
        traced.append(x.shape)
        return {"sum": inner(x).sum(axis=0)}

    program, ones = rehearsable(jax.jit(outer)), np.ones((3, 2), np.float32)
    with rehearsing():
        assert program(ones)["sum"].tolist() == [0, 0]
    assert program(ones)["sum"].tolist() == [6, 6]
    assert traced == [(3, 2)]
