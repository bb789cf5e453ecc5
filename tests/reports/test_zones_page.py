import numpy as np
import pandas as pd

from jaxgen.reports.pages import synthesis_report
from jaxgen.reports.verdict import Grade


def totals(zones, controls=("households", "workers", "students")):
    index = pd.MultiIndex.from_product([["TAZ"], range(zones), controls])
    fit = index.to_frame(index=False, name=["geography", "zone", "control"])
    target = np.random.default_rng(0).integers(50, 500, len(fit))
    return fit.assign(target=target, result=target)


def test_totals_that_are_met_are_praised():
    fit = totals(5)
    verdict = synthesis_report(fit.assign(result=fit["result"] + 0.01)).verdict
    assert verdict.headline == "The population meets all its control totals."


def test_bad_misses_are_not():
    fit = totals(5)
    assert synthesis_report(fit.assign(result=fit["result"] * 1.2)).verdict.grade == Grade.POOR


def test_a_small_control_that_fails_is_named():
    fit = totals(100)
    fit.loc[len(fit)] = ["TAZ", 7, "barracks", 12, 0]
    verdict = synthesis_report(fit).verdict
    assert verdict.grade == Grade.CAUTION
    assert "barracks in TAZ by 12 of 12" in str(verdict)


def test_ten_thousand_zones_make_a_small_page_that_names_the_worst(tmp_path):
    fit = totals(10_000)
    fit["result"] += np.random.default_rng(1).integers(-9, 10, len(fit))
    fit.loc[3 * 8765, "result"] += 400
    report = synthesis_report(fit, tmp_path / "fit.html", notes=["zone " * 10_000] * 500)
    page = (tmp_path / "fit.html").read_text()
    assert len(page) < 300_000
    assert ">8765<" in page
    assert report.scores["error"].item() == (fit["result"] - fit["target"]).abs().sum()
    assert report.figures["zones: TAZ"].axes[0].containers[0].datavalues.sum() == 10_000
