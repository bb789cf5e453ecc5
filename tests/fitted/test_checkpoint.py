import json
import shutil
from pathlib import Path

import numpy as np
import pytest

from jaxgen import InputError
from jaxgen.fitted import checkpoint
from jaxgen.fitted.checkpoint import MANIFEST, Record


def record(value):
    arrays = {"w": np.full((2, 3), value, np.float32), "none": np.zeros((0, 4), np.int8)}
    return Record({"value": value}, {"net": arrays, "empty": {}, "flag": np.True_})


def stored_value(path):
    _, loaded = checkpoint.load(path)
    assert (loaded.arrays["net"]["w"] == loaded.facts["value"]).all()
    return loaded.facts["value"]


@pytest.fixture
def saved(tmp_path):
    checkpoint.save(tmp_path / "m", "test", record(1))
    return tmp_path / "m"


def test_a_record_comes_back_whole_from_a_relative_path(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    checkpoint.save("new/m", "test", record(1))
    kind, loaded = checkpoint.load("new/m")
    assert (kind, loaded.facts) == ("test", {"value": 1})
    np.testing.assert_equal(loaded.arrays, record(1).arrays)
    assert loaded.arrays["net"]["none"].dtype == np.int8


def test_a_model_does_not_tell_where_it_was_saved(saved):
    files = [path for path in saved.rglob("*") if path.is_file()]
    assert not any(str(saved.parent).encode() in path.read_bytes() for path in files)


def test_saving_again_replaces_the_model_and_nothing_else(saved):
    (saved / "notes.txt").write_text("mine")
    checkpoint.save(saved, "test", record(2))
    assert stored_value(saved) == 2
    assert (saved / "notes.txt").read_text() == "mine"
    assert len(list(saved.iterdir())) == 3
    assert list(saved.parent.iterdir()) == [saved]


@pytest.mark.parametrize("name", ["folder", "folder/thesis.txt"])
def test_anything_but_a_model_is_never_replaced(tmp_path, name):
    (tmp_path / "folder").mkdir()
    (tmp_path / "folder/thesis.txt").write_text("years of work")
    with pytest.raises(InputError, match="not a jaxgen model"):
        checkpoint.save(tmp_path / name, "test", record(1))
    assert (tmp_path / "folder/thesis.txt").read_text() == "years of work"


@pytest.mark.parametrize("step", [(json, "dump"), (Path, "rename"), (Path, "replace")])
@pytest.mark.parametrize("fault", [OSError(28, "No space left on device"), KeyboardInterrupt()])
def test_a_fault_at_any_step_leaves_the_earlier_model(saved, monkeypatch, step, fault):
    def fail(*arguments, **options):
        raise fault

    with monkeypatch.context() as patch, pytest.raises((InputError, KeyboardInterrupt)):
        patch.setattr(*step, fail)
        checkpoint.save(saved, "test", record(2))
    assert stored_value(saved) == 1
    assert list(saved.parent.iterdir()) == [saved]


def rewrite(path, old, new):
    path.write_text(path.read_text().replace(old, new))


def truncate_arrays(folder):
    for path in folder.glob("arrays-*/**/d/*"):
        path.write_bytes(path.read_bytes()[:10])


@pytest.mark.parametrize(
    ("harm", "message"),
    [
        (lambda m: rewrite(m / MANIFEST, '"format": ', '"format": 9'), "newer jaxgen"),
        (lambda m: rewrite(m / MANIFEST, '"value": 1', '"value": 7'), "damaged"),
        (lambda m: (m / MANIFEST).write_text("{"), "damaged"),
        (lambda m: shutil.rmtree(next(m.glob("arrays-*"))), "damaged"),
        (truncate_arrays, "damaged"),
        (lambda m: (m / MANIFEST).unlink(), "not a jaxgen model"),
        (shutil.rmtree, "no such folder"),
    ],
)
def test_a_model_that_cannot_be_opened_says_why(saved, harm, message):
    harm(saved)
    with pytest.raises(InputError, match=message):
        checkpoint.load(saved)
