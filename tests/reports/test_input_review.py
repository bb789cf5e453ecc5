import numpy as np
import pandas as pd
import pytest

import jaxgen
from jaxgen.assessment.reviewing import report, review
from jaxgen.reports.verdict import Grade


@pytest.fixture(scope="module")
def page(regression, services):
    return report(regression, test=services(1000, 1))


def test_a_right_model_is_praised(page, regression, services):
    assert page.verdict.grade == Grade.GOOD
    assert page.scores == regression.score(services(1000, 1))


def test_the_figures_show_what_the_model_does(page):
    figures = page.figures
    assert {"histogram: minutes", "Q-Q: minutes"} < set(figures)
    assert next(name for name in figures if name.startswith("bands")) == "bands: minutes by load"
    bars = figures["PIT: minutes"].axes[0].containers[0].datavalues
    assert bars == pytest.approx(np.full(20, 0.05), abs=0.025)
    asked, covered = figures["coverage: minutes"].axes[0].lines[-1].get_data()
    assert covered == pytest.approx(asked, abs=0.06)
    drawn, real = figures["Q-Q: minutes"].axes[0].lines[-1].get_data()
    assert drawn[5:-5] == pytest.approx(real[5:-5], abs=1)


@pytest.mark.parametrize(
    ("change", "words"), [({"shift": 3}, "higher"), ({"spread": 5}, "more spread out")]
)
def test_drift_is_named(regression, services, change, words):
    verdict = review(regression, test=services(1000, 1, **change)).verdict
    assert verdict.grade == Grade.POOR
    assert words in verdict.findings[0].evidence


def test_rows_of_no_weight_do_not_count(regression, services):
    rows = [services(500, 1).assign(w=1.0), services(500, 2, shift=30).assign(w=0.0)]
    assert review(regression, test=pd.concat(rows), weight="w").verdict.grade == Grade.GOOD


def test_a_model_that_ignores_its_conditions_is_not_praised(services):
    model = jaxgen.fit(services(1000, 0), target="minutes", model="empirical")
    verdict = review(model, test=services(1000, 1), train=services(1000, 0)).verdict
    assert verdict.headline == "The model gains nothing from the conditions for minutes."


def test_the_date_order_of_a_file_reaches_every_score(tmp_path):
    days = pd.Series(pd.date_range("2020-01-13", periods=1000))
    model = jaxgen.fit({"day": days.dt.strftime("%d/%m/%Y")}, target="day", model="empirical")
    early = days[days.dt.day <= 12]
    for order, form in {"mdy": "%m/%d/%Y", "ymd": "%Y-%m-%d"}.items():
        early.dt.strftime(form).to_frame("day").to_csv(tmp_path / f"{order}.csv", index=False)
    told = report(model, test=tmp_path / "mdy.csv", date_order="mdy")
    assert told.scores == review(model, test=tmp_path / "ymd.csv").scores
    assert told.figures["histogram: day"].axes[0].xaxis.get_major_formatter()(0) == "1970-01-01"


def test_several_targets_show_their_dependence(services):
    model = jaxgen.fit(services(1000, 0), target=["load", "minutes"], model="empirical")
    test = services(1000, 1)
    found = report(model, test=test)
    (table,) = (s.parts[1].cells for s in found.sections if s.title.startswith("Dependence"))
    expected = test.corr("spearman").loc["load", "minutes"]
    assert float(table["held out"].item()) == pytest.approx(expected, abs=1e-3)
    assert float(table["model"].item()) == pytest.approx(expected, abs=0.02)
    assert {"PIT: load", "PIT: minutes"} < set(found.figures)


def test_tails_that_are_too_thin_are_named(regression, services):
    rows = pd.concat([services(850, 1), services(150, 2, spread=30)])
    verdict = review(regression, test=rows).verdict
    assert verdict.grade == Grade.CAUTION
    assert "The intervals of minutes miss too often." in verdict.headline


def test_a_model_with_lags_is_scored_one_step_ahead(services):
    model = jaxgen.fit(services(1000, 0), target="minutes", lags=1, model="empirical")
    found = review(model, test=services(1000, 1))
    assert found.scores == model.score(services(1000, 1))
    assert found.subject.endswith("one step ahead")
