import numpy as np
import pandas as pd
import pytest

import jaxgen
from jaxgen.assessment import comparison
from jaxgen.reports.verdict import Grade

INPUTS = {"target": "minutes", "quick": True, "seeds": 2}


def services(rows=1250, seed=0):
    rng = np.random.default_rng(seed)
    load, noise = rng.uniform(-1, 1, (2, rows)).round(3)
    minutes = (20 + 10 * load + rng.normal(0, 2, rows)).round(2)
    return pd.DataFrame({"noise": noise, "load": load, "minutes": minutes})


def chain(rows=1000):
    """Each column mostly repeats the one before, as a tree of columns can learn."""
    rng = np.random.default_rng(0)
    steps = np.where(rng.random((rows, 6)) < 0.5, 0, rng.integers(0, 5, (rows, 6)))
    return pd.DataFrame(np.array(list("vwxyz"))[steps.cumsum(axis=1) % 5], columns=list("abcdef"))


def watch_fits(monkeypatch, alter=lambda name, fits: fits):
    seen, fit_problems = [], comparison.fit_problems

    def watched(problems, seeds, **how):
        seen.append((problems[0], list(seeds)))
        return alter(problems[0].model, fit_problems(problems, seeds, **how))

    monkeypatch.setattr(comparison, "fit_problems", watched)
    return seen


def test_the_model_that_uses_the_conditions_wins():
    table = jaxgen.compare(services(), models=["empirical", "quantile_regression"], **INPUTS)
    assert table["model"].tolist() == ["quantile_regression", "empirical"]
    assert table["rank_high"].tolist() == table["rank_low"].tolist() == [1, 2]
    best, worst = table.itertuples()
    assert best.quantile_loss == pytest.approx(2 * 0.2957, rel=0.12)  # the true distribution's
    assert worst.loss == pytest.approx(1, abs=0.02)
    assert best.loss_low < best.loss < best.loss_high and best.fit_seconds > 0
    assert table.attrs["verdict"].headline == "Use quantile_regression."


def test_clone_does_not_win_by_copying():
    table = jaxgen.compare(chain(), models="clone, bn_tree", seeds=2).set_index("model")
    assert table["rank"].to_dict() == {"bn_tree": 1, "clone": 2}
    assert table.loc["clone", "loss_copied"] == pytest.approx(1)


def test_a_copier_that_runs_alone_is_not_recommended():
    verdict = jaxgen.compare(chain(), models="clone", seeds=1).attrs["verdict"]
    assert verdict.grade == Grade.POOR and "not fit for use" in verdict.headline


def test_a_marker_need_not_recur_in_the_held_out_rows():
    rows = services(10_000).astype(str)
    rows.loc[:39, "minutes"] = "N"
    assert jaxgen.compare(rows, models="clone", seeds=1)["rank"].item() == 1


def test_held_out_rows_reach_neither_the_fit_nor_the_schema(monkeypatch):
    seen = watch_fits(monkeypatch)
    rows = services().assign(minutes=np.arange(1250) + 0.5)
    jaxgen.compare(rows, models="empirical", seed=5, **INPUTS)
    ((problem, seeds),) = seen
    assert seeds == [5, 6]
    held = ~rows["minutes"].isin(problem.numbers["minutes"])
    assert held.sum() == 250
    rows.loc[held, ["load", "minutes"]] *= 1000.001
    jaxgen.compare(rows, models="empirical", seed=5, **INPUTS)
    assert seen[1][0].schema.to_json() == problem.schema.to_json()


def test_a_running_id_is_left_out_as_in_fit(monkeypatch):
    seen = watch_fits(monkeypatch)
    rows = services().assign(instant=range(1, 1251))
    jaxgen.compare(rows, models="empirical", holdout=0.3, **INPUTS)
    assert "instant" not in seen[0][0].schema.by_name


def test_weights_count_in_fitting_and_in_scoring():
    rows = services().assign(weight=1.0)
    rows.loc[::2, ["minutes", "weight"]] = 1000.0, 1e-7
    table = jaxgen.compare(rows, models="empirical", weight="weight", **INPUTS)
    assert table["quantile_loss"].item() < 3


def test_failures_are_reported_and_the_rest_go_on(monkeypatch):
    def alter(name, fits):
        if name == "nnkde":
            raise MemoryError("no room")
        return [None, None] if name == "quantile_regression" else [None, fits[1]]

    watch_fits(monkeypatch, alter)
    table = jaxgen.compare(services(), models="nnkde,quantile_regression,empirical", **INPUTS)
    assert table["model"].tolist() == ["empirical", "nnkde", "quantile_regression"]
    assert table["rank"].isna().tolist() == [False, True, True]
    assert table["seeds"].tolist() == [1, 0, 0]
    for cause, words in zip(table["error"], ["1 of 2", "no room", "diverged"], strict=True):
        assert words in cause and words in " ".join(str(table.attrs["verdict"]).split())
    with pytest.raises(jaxgen.InputError, match=r"No model could be ranked.*no room"):
        jaxgen.compare(services(), models="nnkde", **INPUTS)


def test_a_setting_goes_to_every_model_that_has_it_or_to_the_one_named(monkeypatch):
    seen = watch_fits(monkeypatch)
    config = {"quantile_draws": 300, "empirical.quantile_draws": "500"}
    jaxgen.compare(services(), models="quantile_regression,empirical", config=config, **INPUTS)
    assert [problem.config.quantile_draws for problem, _ in seen] == [300, 500]


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ({"models": "empirical,mixtrue"}, "Did you mean 'mixture'"),
        ({"models": "empirical,clone"}, "takes no target"),
        ({"config": {"mixture.widht": 3}}, "Did you mean 'mixture.width'"),
        ({"config": {"width": -1}}, "at least 1"),
        ({"target": "minuts"}, "Did you mean 'minutes'"),
        ({"wieght": "w"}, "Did you mean 'weight'"),
        ({"categorical": "minutes"}, "numeric target"),
        ({"test": services().drop(columns="load")}, "lack 'load'"),
        ({"holdout": 20}, "between 0 and 1"),
        ({"seeds": 0}, "from 1 to"),
    ],
)
def test_mistakes_are_refused_before_any_fit(monkeypatch, arguments, words):
    seen = watch_fits(monkeypatch)
    with pytest.raises(jaxgen.InputError, match=words):
        jaxgen.compare(services().round(0), **INPUTS | arguments)
    assert not seen


@pytest.mark.parametrize("target", ["minutes", None])
def test_the_candidates_all_do_the_job(target):
    default, everything = (comparison._candidates(asked, bool(target)) for asked in (None, "all"))
    assert set(default) < set(everything) < set(jaxgen.MODELS)
