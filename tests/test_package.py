import configparser
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import jaxgen

ROOT = Path(__file__).parents[1]


def test_setup_lists_every_package():
    setup = configparser.ConfigParser()
    setup.read(ROOT / "setup.cfg")
    folders = {path.parent.relative_to(ROOT) for path in (ROOT / "jaxgen").rglob("*.py")}
    expected = {".".join(folder.parts) for folder in folders} | {"jaxgen.configs"}
    assert set(setup["options"]["packages"].split()) == expected


def test_the_wheel_holds_every_file_of_the_package_and_no_other(tmp_path):
    expected = set()
    for folder, place in (("jaxgen", "jaxgen"), ("configs", "jaxgen/configs")):
        copy = tmp_path / folder
        shutil.copytree(ROOT / folder, copy, ignore=shutil.ignore_patterns("__pycache__", ".*"))
        files = [path.relative_to(copy) for path in copy.rglob("*") if path.is_file()]
        expected |= {f"{place}/{path.as_posix()}" for path in files}
    for name in ("setup.cfg", "pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, tmp_path)
    build = "from setuptools import build_meta; build_meta.build_wheel('dist')"
    subprocess.run([sys.executable, "-c", build], cwd=tmp_path, check=True)

    with zipfile.ZipFile(next(tmp_path.glob("dist/*.whl"))) as wheel:
        held = {name for name in wheel.namelist() if ".dist-info/" not in name}
    assert held == expected
    assert {"jaxgen/py.typed", "jaxgen/examples/cps.csv.gz", "jaxgen/configs/masked.py"} <= held


def test_every_exported_name_exists():
    assert all(getattr(jaxgen, name) is not None for name in jaxgen.__all__)


def test_the_bundled_data_have_their_stated_sizes():
    assert jaxgen.example("cps").shape == (10_000, 13)
    assert jaxgen.example("flights").shape == (6000, 11)
