"""Reports of full grids, fed with the published figures in the place of results."""

import importlib

import pandas as pd
import pytest

from jaxgen.studies import STUDIES, figures, input_report, population_report, published
from jaxgen.studies.report import markdown


def input_results():
    scores = {"wasserstein": published.WASSERSTEIN, "quantile_loss": published.QUANTILE_LOSS}
    table = pd.DataFrame({k: t.rename_axis(columns="model").stack() for k, t in scores.items()})
    return table.reset_index().assign(replication=0, encoding="plain", parameters=1.0)


def population_results():
    table = published.POPULATIONS.reset_index().rename(columns={"seconds": "fit_seconds"})
    return table.assign(data="paris", replication=0, sample_seconds=0.0)


def tables_of(report):
    return {table.name: table.rows.sort_index() for table in report.tables}


def test_the_input_report_has_every_table_and_figure_of_the_paper():
    report = input_report.report(input_results())
    tables = tables_of(report)
    assert {f"table{number}" for number in range(2, 9)} <= set(tables)
    assert len(report.figures) == 6
    assert tables["ratios"].ddpm["walmart", 8, "ours"] == pytest.approx(0.36, abs=0.005)
    assert tables["ranks_quantile_loss"].loc["nonlinear", 25, "ours"].idxmin() == "ddpm"


def test_verdicts_follow_the_results(monkeypatch):
    results = input_results()
    claim = "Nonlinear data: VAE, Real NVP and DDPM beat quantile regression and NNKDE."

    monkeypatch.setattr(figures, "boxplots", lambda *_: None)

    def verdict(results):
        return tables_of(input_report.report(results))["conclusions"].loc[claim].tolist()

    assert verdict(results) == ["holds", "5 of 5", "5 of 5"]
    results.loc[(results.model == "nnkde") & (results.d > 10), "quantile_loss"] = 0.1
    assert verdict(results) == ["holds in part", "2 of 5", "5 of 5"]
    assert verdict(results[results.d == 25]) == ["does not hold", "0 of 1", "5 of 5"]
    assert verdict(results[results.model != "vae"]) == ["not run", "", "5 of 5"]


def test_the_population_report_gives_back_the_slides():
    report = population_report.report(population_results())
    tables = tables_of(report)
    assert (tables["conclusions"].verdict == "holds").all()
    assert len(tables["encodings"]) == 30
    assert tables["probabilistic"].loc["paris", "survey"].srmse3.droplevel(
        "encoding"
    ).to_dict() == {
        "tabsyn": 0.693,
        "mcmc": 28.9,
        "mcmc_bayesian": 2.81,
        "bn_hill": 0.773,
        "bn_tree": 0.79,
    }
    assert tables["ranks"].srmse3["slides", "census"].sort_values().index[:3].tolist() == [
        "bn_hill",
        "tabsyn",
        "gan_embedded",
    ]
    assert len(report.figures) == 4


def test_markdown_keeps_text_as_text_and_marks_an_undefined_ssott():
    table = pd.DataFrame({"error": ["a | <b>\nc"], "ssott": [float("nan")], "copies": [0.5]})
    assert markdown(table).splitlines()[-1] == r"| a \| &lt;b&gt; c | NC | 50.00% |"


@pytest.mark.parametrize("name", STUDIES)
def test_a_studys_grid_covers_all_its_models(name):
    config = importlib.import_module(f"jaxgen.configs.{name}").get_config()
    assert set(config.grid.models) - {"oracle", "held_out"} == set(config.models)
