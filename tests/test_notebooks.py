"""Runs each notebook in a kernel, with small settings in place of its own."""

import importlib
from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient

from jaxgen import settings
from jaxgen.configs import masked, mixture

FOLDER = Path(__file__).parents[1] / "notebooks"

# The input study has the shapes of studies/test_runner.py, so that they share compiled programs.
SMALL = {
    "input_model": {"CONFIG": mixture.QUICK, "DAYS": 10},
    "own_model": {},
    "population": {"CONFIG": masked.QUICK},
    "studies": {
        "INPUTS": {
            "grid.models": "oracle,quantile_regression,empirical,vae",
            "grid.datasets": "linear",
            **{"replications": 2, "train_rows": 256, "test_rows": 256, "epochs": 3},
        },
        "POPULATIONS": {"grid.models": "clone,held_out"},
    },
}

# What each notebook tells its reader, checked in its own variables once it has run.
CLAIMS = {
    "input_model": [
        "0.85 < model.score(test)['coverage90'] < 0.95",
        "waits.resampled[8] > 2 * waits.real[8]",
        "abs(waits.jaxgen - waits.real).loc[:12].max() < abs(waits.resampled - waits.real)[8] / 2",
    ],
    "own_model": [
        "ranking.model.tolist() == rivals",
        "abs(bands[0.5] - 10 - 30 * grid.load**3).mean() < 1",
    ],
    "population": [
        "(result.fit.target == result.fit.result).all()",
        "(population.age < 18).sum() == zones.children.sum()",
        "shares.idxmax()[['Never married', 'Widowed']].tolist() == ['campus', 'seaside']",
    ],
    "studies": [
        "all((pd.read_csv(f / 'results.csv').status == 'ok').all() for f in (inputs, populations))"
    ],
}


def read(name):
    return nbformat.read(FOLDER / f"{name}.ipynb", as_version=4)


def code_cells(notebook):
    return [cell for cell in notebook.cells if cell.cell_type == "code"]


def settings_cells(notebook):
    return [cell for cell in notebook.cells if "parameters" in cell.metadata.get("tags", [])]


NAMES = sorted(path.stem for path in FOLDER.glob("*.ipynb"))


@pytest.mark.parametrize("name", NAMES)
def test_a_notebook_is_valid_and_stored_without_outputs(name):
    nbformat.validate(read(name))
    assert not any(cell.outputs or cell.execution_count for cell in code_cells(read(name)))


@pytest.mark.parametrize("name", NAMES)
def test_a_notebook_runs_plots_and_bears_out_its_text(name, tmp_path):
    notebook = read(name)
    for cell in settings_cells(notebook):
        cell.source += f"\nglobals().update({SMALL[name]!r})"
    notebook.cells += [nbformat.v4.new_code_cell(f"assert {claim}") for claim in CLAIMS[name]]
    try:
        NotebookClient(notebook, timeout=900, startup_timeout=300).execute(cwd=tmp_path)
    finally:
        nbformat.write(notebook, tmp_path / "executed.ipynb")  # to look at after a failure

    install, *others = code_cells(notebook)
    assert not install.outputs
    outputs = [output for cell in others for output in cell.outputs]
    assert sum("image/png" in output.get("data", {}) for output in outputs) >= 1
    assert "Warning" not in "".join(output.get("text", "") for output in outputs)


@pytest.mark.parametrize(
    ("variable", "study"), [("INPUTS", "input_models_quick"), ("POPULATIONS", "populations_quick")]
)
def test_the_studies_notebook_starts_with_every_model(variable, study):
    (cell,), variables = settings_cells(read("studies")), {}
    exec(cell.source, variables)
    get_config = importlib.import_module(f"jaxgen.configs.{study}").get_config
    chosen = settings.override(get_config(), variables[variable])
    assert sorted(chosen.grid.models) == sorted(get_config().grid.models)
