"""Runs the examples of README.md and docs/, a page at a time, so that a stale one fails.

They get stand-ins for the files and variables that they mention, cheap models in place of those
that they name, and smaller counts. Studies, the demo, benchmarks and launchers take too long, so
only their command lines are checked.
"""

import ast
import configparser
import contextlib
import importlib
import re
import runpy
import shlex
import shutil
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import simpy
import yaml
from absl import flags
from absl.testing import flagsaver

import jaxgen
from jaxgen import api, settings
from jaxgen.assessment import comparison
from jaxgen.cli import main, options
from jaxgen.configs import masked
from jaxgen.models.building import model_config
from jaxgen.models.table import BUILT_IN, ENTRIES, default_model, recipe
from jaxgen.population.totals import synthesis
from jaxgen.simulation import uncertainty

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
MOST = 4096  # a larger count in an example is lowered to this
FEW_FAMILIES = {"families": "norm,expon,poisson"}
NOT_INSTALLED = {"starsim"}  # an example stops where it imports one of these

# Files and variables that a page's examples take for granted.


def households_and_persons(rng, count=200):
    size, ids = rng.integers(1, 5, count), np.arange(count) + 1
    homes = pd.DataFrame({"id": ids, "size": size, "weight": rng.integers(1, 4, count), "PUMA": 1})
    persons = pd.DataFrame({"id": np.repeat(ids, size)})
    persons["age"] = rng.integers(np.where(persons.id.duplicated(), 0, 20), 80)
    persons["sex"] = rng.choice(["f", "m"], len(persons))
    return homes, persons


def population_stand_ins(rng):
    homes, persons = households_and_persons(rng)
    zones = pd.DataFrame({"TAZ": [1, 2], "total": [60, 90], "alone": [10, 30]})
    crosswalk = pd.DataFrame({"TAZ": [1, 2], "TRACT": 1, "PUMA": 1})
    control = {"target": "total", "geography": "TAZ", "seed_table": "households", "expression": "1"}
    tables = {"households": homes, "persons": persons}
    seed = {**tables, "geo_cross_walk": crosswalk, "TAZ_control_data": zones}
    folder = {
        "geographies": ["PUMA", "TAZ"],
        "seed_geography": "PUMA",
        "household_id_col": "id",
        "household_weight_col": "weight",
        "input_table_list": [{"tablename": name, "filename": f"seed_{name}.csv"} for name in seed],
        "output_synthetic_population": {
            "household_id": "household_id",
            "households": {"filename": "synthetic_households.csv", "columns": ["size"]},
            "persons": {"filename": "synthetic_persons.csv", "columns": ["age", "sex"]},
        },
    }
    return {
        **tables,
        **{f"data/seed_{name}.csv": table for name, table in seed.items()},
        "configs/settings.yaml": folder,
        "configs/controls.csv": pd.DataFrame([control]),
        "zones": zones,
        "tracts": pd.DataFrame({"TRACT": [1], "children": [50]}),
        "crosswalk": crosswalk,
        "centroids.csv": pd.DataFrame({"TAZ": [1, 2], "x": [0.0, 9.0], "y": [3.0, 5.0]}),
        "map.yaml": {"households": {"drop": ["PUMA"]}},
    }


def travel_survey_stand_ins(rng):
    homes, persons = households_and_persons(rng)
    persons["WORKER"] = np.where(persons.age.between(20, 64), 1, 2)
    homes["WRKCOUNT"] = (persons.WORKER == 1).groupby(persons.id).sum().to_numpy()
    homes["TAZ"] = rng.integers(1, 3, len(homes))
    names = {"id": "HOUSEID", "size": "HHSIZE", "weight": "EXPFLLHH"}
    homes, persons = homes.rename(columns=names), persons.rename(columns=names)
    return homes, persons, persons.merge(homes)


def stand_ins():
    """For every page, and then for single pages. A name with a dot is a file."""
    rng, rows, cps = np.random.default_rng(0), 400, jaxgen.example("cps")
    survey, held_out = cps[:3000], cps[3000:5000]
    days = pd.date_range("2024-01-01", periods=rows)
    amounts = rng.gamma(4, 1, rows).round(2)
    sales = pd.DataFrame({"Store": rng.integers(1, 4, rows), "Weekly_Sales": amounts})
    kind, parcels = rng.choice(["private", "business"], rows), rng.integers(1, 9, rows)
    counter = pd.DataFrame({"kind": kind, "parcels": parcels, "minutes": amounts})
    calls = pd.DataFrame({"DateTime": pd.date_range("2024-01-01", periods=rows, freq="h")})
    calls["Calls"] = rng.poisson(5, rows)
    rentals = pd.DataFrame({"dteday": days, "cnt": rng.poisson(30, rows)})
    age, rent, food = rng.integers(0, 80, (3, rows))
    ruled = pd.DataFrame({"age": age, "driver": age > 17, "rent": rent, "food": food})
    ruled = ruled.assign(total=rent + food, start=rent, end=rent + 1)
    homes, members, travellers = travel_survey_stand_ins(rng)
    common = {
        **dict.fromkeys(["survey", "survey.csv", "train", "train.csv"], survey),
        **dict.fromkeys(["test", "test.csv", "held_out.csv"], held_out),
        **dict.fromkeys(["generated", "generated.csv"], cps[5000:7000].drop(columns="weight")),
        **dict.fromkeys(["frame", "walmart.csv", "latest.csv"], sales),
        **dict.fromkeys(["weeks", "weeks.csv"], sales.head()),
        **dict.fromkeys(["rentals", "rentals.csv", "new_rows"], rentals),
        **{"counter.csv": counter, "cases": counter.head(2), "calls.csv": calls},
        **{"today": calls[-48:-24], "tomorrow": calls[-24:]},
        "machines.csv": pd.DataFrame({"machine": np.repeat(["a", "b"], 200), "heat": amounts}),
        **dict.fromkeys(["persons.csv", "sampled_persons.csv"], travellers),
        **population_stand_ins(rng),
    }
    return common, {
        "usage": {"held_out.csv": sales},
        "metrics": {
            "train": survey.drop(columns="weight"),
            "test": held_out.drop(columns="weight"),
        },
        "sequences": {"test": calls},
        "households": {
            **{"survey": ruled, "survey.csv": ruled, "persons": travellers},
            "households.csv": homes[["HOUSEID", "PUMA"]].rename(columns={"PUMA": "region"}),
        },
        "exports": {
            **{"households": homes, "persons": members.rename(columns={"age": "AGEP"})},
            **{"households.csv": homes, "persons.csv": members},
        },
    }


def earlier_results(page, variables):
    """Makes the models and results that a page's examples use before they make them."""
    code = "\n".join(text for _, _, text in examples(page))
    makers = {
        "people": lambda: jaxgen.fit("survey.csv", weight="weight"),
        "sales": lambda: jaxgen.fit("walmart.csv", target="Weekly_Sales"),
        "arrivals": lambda: jaxgen.fit_arrivals("calls.csv", count="Calls"),
    }
    for name, make in makers.items():
        first = re.search(rf"(--out )?\b{name}( = |\.model|\.\w+\()", code)
        if first and not first[1] and first[2] != " = ":
            variables[name] = make()
            variables[name].save(f"{name}.model")
    if re.search(r"\bpopulation/|\bresult\.", code):
        variables["result"] = jaxgen.synthesize("configs", "data", out="population")
    if "salabim" in code:
        salabim = importlib.import_module("salabim")
        salabim.Environment(time_unit="minutes", yieldless=False)
    variables |= {"env": simpy.Environment(), "customer": None, "line": []}
    variables["simulate"] = lambda draw: draw(kind="private", parcels=1)


def write(path, content):
    path.parent.mkdir(exist_ok=True)
    if isinstance(content, pd.DataFrame):
        content.to_csv(path, index=False)
    else:
        path.write_text(yaml.safe_dump(content))


@pytest.fixture(scope="module")
def taken_for_granted():
    return stand_ins()


@pytest.fixture
def variables(page, taken_for_granted, cheap_models, tmp_path, monkeypatch):
    """The page's variables, in a working folder that holds its files."""
    common, own = taken_for_granted
    things = common | own.get(page.stem, {})
    for name in [name for name in things if "." in name]:
        write(tmp_path / name, things.pop(name))
    shutil.copytree(ROOT / "jaxgen" / "examples", tmp_path / "jaxgen" / "examples")
    monkeypatch.chdir(tmp_path)
    things["jaxgen"] = jaxgen
    earlier_results(page, things)
    return things


# Cheap models. The one that an example names, and its settings, are checked before it is replaced.


def with_cheap_fit(function):
    def call(*arguments, model=None, config=None, **rest):
        has_target = bool(rest.get("target"))
        name = model or default_model(has_target)
        if not rest.get("household"):
            model_config(name, has_target, config)
        if name not in BUILT_IN:
            return function(*arguments, model=model, config=config, **rest)
        if has_target:
            return function(*arguments, model="parametric", config=FEW_FAMILIES, **rest)
        if model or rest.get("household") or rest.get("rules"):
            return function(*arguments, model="clone", **rest)
        return function(*arguments, config=masked.QUICK, **rest)

    return call


@pytest.fixture
def cheap_models(monkeypatch):
    compare, synthesize, example = comparison.compare, synthesis.synthesize, jaxgen.example

    def cheap_compare(data, *, models=None, **rest):
        has_target = bool(rest.get("target"))
        for name in set(listed(models)) - {"all"}:
            recipe(name, has_target)
        return compare(
            data, **rest | {"models": "empirical" if has_target else "clone", "seeds": 1}
        )

    def cheap_synthesize(*folders, model=None, **rest):
        assert model in (None, *synthesis.MODELS)
        return synthesize(*folders, **rest | {"model": "clone", "config": None, "pool": None})

    for module in ("population_data", "input_data"):  # or they would keep the patched `example`
        importlib.import_module(f"jaxgen.studies.{module}")
    monkeypatch.setattr(api, "fit", with_cheap_fit(api.fit))
    monkeypatch.setattr(uncertainty, "bootstrap", with_cheap_fit(uncertainty.bootstrap))
    monkeypatch.setattr(comparison, "compare", cheap_compare)
    monkeypatch.setattr(synthesis, "synthesize", cheap_synthesize)
    monkeypatch.setattr("jaxgen.examples.example", lambda name: example(name)[:3000])
    monkeypatch.setattr("jaxgen.assessment.reviewing.GENERATED_ROWS", MOST)
    monkeypatch.setattr("jaxgen.assessment.contests.MOST_GENERATED", MOST)
    monkeypatch.setattr("matplotlib.figure.Figure.savefig", lambda *_, **__: None)
    yield
    for name in set(ENTRIES) - BUILT_IN:
        del ENTRIES[name], jaxgen.MODELS[name]


def listed(names):
    return names.split(",") if isinstance(names, str) else names or []


# Python examples.


class Runnable(ast.NodeTransformer):
    """Lowers large counts, and drops the `yield` of a line that was lifted from a generator."""

    def visit_Constant(self, node):
        if type(node.value) is int and node.value >= 10 * MOST:
            node.value = MOST
        return node

    def visit_Module(self, node):
        for line in node.body:
            if isinstance(line, ast.Expr) and isinstance(line.value, ast.Yield):
                line.value = line.value.value
        return self.generic_visit(node)


def run_python(code, page, first_line, variables):
    tree = Runnable().visit(ast.parse("\n" * (first_line - 1) + code, page))
    try:
        exec(compile(tree, page, "exec"), variables)
    except ModuleNotFoundError as error:
        if error.name not in NOT_INSTALLED:
            raise


# Shell examples.


@pytest.fixture(autouse=True)
def alone(monkeypatch):
    """An example that names a coordinator must not try to reach it."""
    monkeypatch.setattr("jaxgen.cli.processes.joined", lambda _: contextlib.nullcontext())
    monkeypatch.setattr("jax.distributed.initialize", lambda *_, **__: pytest.fail("not alone"))


def run_command(words):
    program, *arguments = words
    if program == "jaxgen" and arguments[0] not in ("demo", "study"):
        small = [str(MOST) if w.isdecimal() and int(w) >= 10 * MOST else w for w in arguments]
        assert main.run(small) == 0
    else:
        check_command(words)


def check_command(words):
    """Checks the first program of ours in a line, whatever starts it, and does not run it."""
    for position, word in enumerate(words):
        arguments = words[position + 1 :]
        if word in ("jaxgen", "launch/jaxgen.sh"):
            return check_jaxgen(*arguments)
        if words[position - 1] == "-m" and word.startswith("benchmarks."):
            return check_script(word, ROOT, arguments)
        if word.startswith(("benchmarks/", "launch/", ".ci/")):
            assert (ROOT / word).is_file()
            if word.endswith(".py"):
                return check_script(Path(word).stem, (ROOT / word).parent, arguments)
        if extras := re.fullmatch(r"\.\[(.*)\]", word):
            setup = configparser.ConfigParser()
            setup.read(ROOT / "setup.cfg")
            assert set(extras[1].split(",")) <= set(setup["options.extras_require"])


def check_jaxgen(command, *arguments):
    with pytest.MonkeyPatch.context() as patch:
        check = check_study if command == "study" else lambda *_: None
        if command in main.COMMANDS:
            patch.setattr(f"jaxgen.cli.{command}.run", check)
        assert main.run([command, *arguments]) == 0


def check_study(arguments, values):
    (name,) = arguments
    defaults = importlib.import_module(f"jaxgen.configs.{name}").get_config()
    assert set(values.models or ()) <= set(defaults.grid.models)
    settings.override(defaults, options.config_overrides(values))


def check_script(module, folder, arguments):
    """Imports a script, which defines its absl flags, and parses the arguments with them."""
    loaded = set(sys.modules)
    with flagsaver.flagsaver(), pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(folder)
        try:
            runpy.run_module(module)
            _, *rest = flags.FLAGS([module, *arguments])
        finally:  # the next script must define the flags of the siblings that it imports anew
            for sibling in {path.stem for path in folder.glob("*.py")} - loaded:
                sys.modules.pop(sibling, None)
    if "--" in arguments:  # a launcher, and then the command that it starts
        check_jaxgen(*rest[rest[0] == "jaxgen" :])


# Pages.


def examples(page):
    """Each Python block and each shell command, as (language, line number, text)."""
    text = page.read_text(encoding="utf-8")
    for block in re.finditer(r"^```(\w*)\n(.*?)^```", text, re.M | re.S):
        language, code, line = block[1], block[2], text.count("\n", 0, block.start(2)) + 1
        commands = re.search(r"^(jaxgen |python |pip |launch/|\.ci/)", code, re.M)
        if language == "python":
            yield "python", line, code
        elif language in ("sh", "bash") or (not language and commands):
            for command in re.finditer(r"^[^#\n](.*\\\n)*.*", code, re.M):
                start = line + code.count("\n", 0, command.start())
                yield "sh", start, command[0].replace("\\\n", " ")


def run_page(page, variables):
    for language, line, code in examples(page):
        try:
            if language == "python":
                run_python(code, page, line, variables)
            else:
                run_command(shlex.split(code, comments=True))
        except Exception as error:
            error.add_note(f"In the example at {page.name}:{line}:\n{code}")
            raise


@pytest.mark.parametrize("page", [p for p in PAGES if any(examples(p))], ids=lambda p: p.stem)
def test_a_pages_examples_work(page, variables):
    run_page(page, variables)


@pytest.mark.parametrize(
    ("example", "error"),
    [
        ("python\njaxgen.fitt", AttributeError),
        ("python\njaxgen.fit('walmart.csv', target='Weekly_Sales', model='gone')", ValueError),
        ("python\njaxgen.fit(survey, config={'gone': 1})", ValueError),
        ("\njaxgen fit survey.csv \\\n  --gone 1 --out people.model", AssertionError),
        ("sh\nsrun jaxgen study populations --workdir runs --config.gone=1", AssertionError),
        ("\npython benchmarks/limits.py --data DATA --gone 1", flags.UnrecognizedFlagError),
        ("sh\nlaunch/gone.sh", AssertionError),
        ("sh\npip install '.[gone]'", AssertionError),
    ],
)
def test_a_stale_example_fails(example, error, cheap_models, tmp_path):
    page = tmp_path / "page.md"
    page.write_text(f"# A page\n\n```{example}\n```\n")
    with pytest.raises(error, match=r"page\.md:4"):
        run_page(page, {"jaxgen": jaxgen, "survey": None})
