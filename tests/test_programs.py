import os
import subprocess
import sys
import time
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest

import jaxgen
from jaxgen import patches, programs, runtime
from jaxgen.layout import Rows
from jaxgen.nets import mlp
from jaxgen.training import devices

X = np.arange(4, dtype=np.float32)


@pytest.fixture
def source(tmp_path, monkeypatch):
    """Programs are kept in an empty folder, for a package of one file."""
    runtime.prepare()
    path = tmp_path / "source.py"
    path.write_text("first")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setattr(runtime, "_trusting_files", True)
    monkeypatch.setattr(programs, "_sources", lambda: [path])
    start_again(monkeypatch)
    yield path
    programs._code.cache_clear()


def start_again(monkeypatch):
    monkeypatch.setattr(runtime, "IMPORTED_AT", time.time())
    programs._code.cache_clear()
    time.sleep(0.02)  # files are stamped by a coarser clock


def scaling(factor, origin="scale"):
    """Two factors under one origin show which of them was traced."""
    return programs.kept(lambda x: Rows(x.astype(int), x * factor), origin)


def entries():
    return list(runtime.cache_folder().glob("traced-*"))


def test_a_kept_program_is_not_traced_again(source):
    scaling(2)(X)
    np.testing.assert_array_equal(scaling(3)(X + 1).values, 2 * (X + 1))


def test_whatever_tracing_depends_on_gives_another_program(source, monkeypatch):
    scaling(2)(X)
    assert scaling(3, "other")(X).values[1] == 3
    assert scaling(4)(X[:2]).values[1] == 4
    assert scaling(5)(X.astype(np.int32)).values[1] == 5
    with jax.enable_x64():
        assert scaling(6)(X).codes.dtype == np.int64
    with jax.default_matmul_precision("highest"):
        assert scaling(7)(X).values[1] == 7
    monkeypatch.setattr(programs.importlib.metadata, "version", lambda name: "99")
    start_again(monkeypatch)
    assert scaling(8)(X).values[1] == 8


def test_each_static_argument_has_its_own_program(source):
    repeat = programs.kept(jnp.repeat, "repeat", static=1)
    assert [len(repeat(X, count)) for count in (2, 3, 2)] == [8, 12, 8]


def test_a_process_whose_source_was_edited_neither_reads_nor_writes(source, monkeypatch):
    scaling(2)(X)
    source.write_text("second")
    programs._code.cache_clear()
    assert scaling(3)(X).values[1] == 3
    start_again(monkeypatch)
    assert scaling(4)(X).values[1] == 4


@pytest.mark.parametrize("harm", [lambda own: b"", lambda own: own[:-9], lambda own: own[::-1]])
def test_a_damaged_entry_is_replaced(source, harm):
    scaling(2)(X)
    (entry,) = entries()
    entry.write_bytes(harm(entry.read_bytes()))
    assert [scaling(factor)(X).values[1] for factor in (3, 4)] == [3, 3]


def test_an_entry_holds_no_argument(source):
    secret = np.float32([1234.5678, 8765.4321])
    scaling(2)(secret)
    (entry,) = entries()
    assert secret[0].tobytes() not in entry.read_bytes()


def test_without_a_folder_it_is_only_slower(source, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(source))
    assert scaling(2)(X).values[1] == 2


def test_it_can_be_transformed_and_raises_the_functions_errors(source):
    assert jax.vmap(scaling(2))(X).values[1] == 2
    with pytest.raises(TypeError, match="shapes"):
        programs.kept(lambda x: x + x[:3], "wrong")(X)


def test_the_size_cap_covers_it(source, monkeypatch):
    scaling(2)(X)
    (runtime.cache_folder() / "trimmed").unlink()
    monkeypatch.setattr(runtime, "CACHE_BYTES", 0)
    assert not entries()


def test_the_quick_options_are_known_to_xla_and_give_way_to_the_users(monkeypatch):
    assert jax.jit(jnp.sum, compiler_options=runtime.quick_compile(0))(X) == 6
    monkeypatch.setenv("XLA_FLAGS", "--xla_backend_optimization_level=3")
    assert "xla_backend_optimization_level" not in runtime.quick_compile.__wrapped__(0)


SCRIPT = """
import sys, jaxgen
jaxgen.keep_programs()
jaxgen.load(sys.argv[1]).sample(50, seed=1).to_parquet(sys.argv[2])
print(*{"flax", "optax", "orbax", "scipy.stats", "matplotlib", "tqdm"} & set(sys.modules))
"""


def test_a_second_process_draws_the_same_rows_without_the_training_libraries(tmp_path):
    model = Path(__file__).parent / "saved_models" / "format-1" / "population-vae"
    command = [sys.executable, "-c", SCRIPT, model, tmp_path / "rows.parquet"]
    environment = os.environ | {"XDG_CACHE_HOME": str(tmp_path)}
    first, second = (subprocess.check_output(command, env=environment).split() for _ in range(2))
    assert b"flax" in first
    assert second == []
    expected = jaxgen.load(model).sample(50, seed=1)
    pd.testing.assert_frame_equal(pd.read_parquet(tmp_path / "rows.parquet"), expected)


PATCHED = """
import sys, jaxgen
from jaxgen.nets import logistic
exec(sys.argv[2])
model = jaxgen.load(sys.argv[1])
print(model.quantile([0.3], given={"area": "town", "age": 40}).iloc[0, 0])
"""


def test_a_script_keeps_its_programs_and_a_patch_is_neither_ignored_nor_kept(tmp_path):
    model = Path(__file__).parent / "saved_models" / "format-1" / "input-mixture"

    def run(patch=""):
        command = [sys.executable, "-c", PATCHED, model, patch]
        printed = subprocess.check_output(command, env=os.environ | {"XDG_CACHE_HOME": tmp_path})
        return float(printed), len(list(tmp_path.rglob("traced-*")))

    plain, kept = run()
    assert kept
    assert run() == (plain, kept)
    assert run("logistic._BISECTIONS = 0")[0] != plain


def test_other_constants_functions_and_methods_are_noticed(monkeypatch):
    seen = {patches.traced_code()}
    for owner, name, value in [
        (mlp, "fan_in_uniform", jax.nn.initializers.ones),
        (mlp.MLP, "__call__", lambda self, inputs: inputs),
        (mlp.MLP, "__call__", lambda self, inputs: 2 * inputs),
        (mlp.MLP, "__call__", lambda self, inputs: 3 * inputs),
        (devices, "BATCHLESS_PLATFORMS", ("cpu", "gpu")),
    ]:
        monkeypatch.setattr(owner, name, value)
        seen.add(patches.traced_code())
    assert len(seen) == 6
