import jax
import numpy as np
import pytest
from scipy import stats

from jaxgen.layout import Batch, Data, FieldSpec, Rows, Spec
from jaxgen.metrics.forecasts import quantile_loss
from jaxgen.models import judges

NUMBER = FieldSpec("continuous", 1)


def judge(spec, sample, targets):
    count = len(targets.codes)
    conditions = Rows(*(np.zeros((count, len(spec.conditions)), kind) for kind in "if"))
    valid = Batch(conditions, targets, np.ones(count, np.float32))
    score = jax.jit(lambda key: judges.for_spec(spec)(sample, {}, key, Data(valid, valid, 0, 0)))
    return float(score(jax.random.key(0)))


def test_the_quantile_loss_is_the_mean_over_all_levels():
    def sample(params, key, conditions, draws):
        values = 1 + 2 * jax.random.normal(key, (len(conditions.codes), draws, 1))
        return Rows(np.zeros(values.shape, np.int32), values)

    observed = np.random.default_rng(0).normal(size=512).astype(np.float32)
    levels = (np.arange(999) + 0.5) / 999
    expected = jax.jit(quantile_loss)(observed, stats.norm.ppf(levels, 1, 2)[None], levels)
    targets = Rows(np.zeros((512, 1), np.int32), observed[:, None])
    found = judge(Spec((NUMBER,), (NUMBER,), 512), sample, targets)
    assert found == pytest.approx(float(expected), rel=0.04)


def test_the_srmse_sees_a_wrong_dependence_between_right_marginals():
    codes, values = np.array([[0, 0], [1, 0]], np.int32), np.array([[0, -2], [0, 2]], np.float32)
    spec = Spec((), (FieldSpec("nominal", 2), NUMBER), 2)
    swapped = judge(spec, lambda *_: Rows(codes[None], -values[None]), Rows(codes, values))
    assert swapped == pytest.approx(2)  # four cells, each a half out: sqrt(4 * 4 * 0.25)
