import numpy as np
import pytest

import jaxgen
from jaxgen.fitting import fits
from jaxgen.simulation.uncertainty import confidence_interval

VALUES = np.random.default_rng(0).normal(10, 2, 100)
NORMAL = {"target": "x", "model": "parametric", "config": {"families": "norm"}}


def medians(replications, **options):
    models = jaxgen.bootstrap({"x": VALUES}, replications, **NORMAL, **options)
    return [model.quantile(0.5).iloc[0, 0] for model in models]


def test_refits_vary_as_the_standard_error_says():
    interval, error = confidence_interval(medians(150)), VALUES.std() / 10
    assert interval.mean == pytest.approx(VALUES.mean(), abs=0.3 * error)
    assert interval.high - interval.low == pytest.approx(2 * 1.96 * error, rel=0.2)


def test_refits_follow_the_seed_and_train_together(monkeypatch):
    assert medians(3) == medians(5)[:3] != medians(3, seed=1)
    runs, train = [], fits.train
    monkeypatch.setattr(fits, "train", lambda *a, **k: runs.append(1) or train(*a, **k))
    medians(20)
    assert len(runs) == 1


@pytest.mark.parametrize("options", [{"replications": 0}, {"replications": 3, "lags": 2}])
def test_what_cannot_be_done_is_refused(options):
    with pytest.raises(jaxgen.InputError, match=list(options)[-1]):
        medians(**options)
