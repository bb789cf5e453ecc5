import configparser
from pathlib import Path

import jaxgen

ROOT = Path(__file__).parents[1]


def test_setup_lists_every_package():
    setup = configparser.ConfigParser()
    setup.read(ROOT / "setup.cfg")
    folders = {path.parent.relative_to(ROOT) for path in (ROOT / "jaxgen").rglob("*.py")}
    expected = {".".join(folder.parts) for folder in folders} | {"jaxgen.configs"}
    assert set(setup["options"]["packages"].split()) == expected


def test_every_exported_name_exists():
    assert all(getattr(jaxgen, name) is not None for name in jaxgen.__all__)


def test_the_bundled_data_have_their_stated_sizes():
    assert jaxgen.example("cps").shape == (10_000, 13)
    assert jaxgen.example("flights").shape == (6000, 11)
