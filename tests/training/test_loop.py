import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest

from jaxgen.fitting import resuming
from jaxgen.layout import Batch, Data, Rows, Support
from jaxgen.training import devices, loop, stages
from jaxgen.training.devices import seed_key
from jaxgen.training.loop import train


def table(mean, rows=64, valid_mean=None):
    def batch(values, weights):
        values = np.float32(values)[:, None]
        nothing = Rows(np.zeros((rows, 0), np.int32), np.zeros((rows, 0), np.float32))
        return Batch(nothing, Rows(np.zeros((rows, 1), np.int32), values), np.float32(weights))

    spread, ones = np.linspace(-1, 1, rows), np.ones(rows)
    valid = batch(spread + (mean if valid_mean is None else valid_mean), ones)
    return Data(batch(mean + spread, ones), valid, np.int32(rows), Support(*np.zeros((4, 1), "f")))


def mean_stage(rate=0.05, patience=0, **options):
    """Learns the mean of the target, starting from a zero that does not derive from the key."""
    return stages.gradient(
        "mean",
        init=lambda key, params, data: {"value": jnp.zeros(())},
        loss=lambda weights, params, batch, noise: (
            (batch.targets.values[:, 0] - weights["value"]) ** 2
        ),
        optimizer=optax.sgd(rate),
        schedule=stages.Schedule(epochs=30, steps=4, batch_size=16, patience=patience),
        **options,
    )


PLAIN = mean_stage()


def learned(result):
    return float(result.params["mean"]["value"])


def test_replications_learn_their_own_data_as_they_would_alone():
    means = [1.0, -3.0, 8.0]  # three lanes on two devices, so one lane is padding
    keys = [seed_key(seed) for seed in range(3)]
    together = train([PLAIN], keys, [table(mean) for mean in means])
    assert [learned(result) for result in together] == pytest.approx(means, abs=0.05)
    (alone,) = train([PLAIN], keys[2:], [table(8.0)])
    assert learned(alone) == pytest.approx(learned(together[2]), abs=1e-6)


def test_vmapped_lanes_equal_lanes_run_in_turn(monkeypatch):
    keys = [seed_key(seed) for seed in range(4)]
    data = [table(4.0, valid_mean=mean) for mean in (1.0, 2.0, 3.0, 4.0)]
    in_turn = train([mean_stage(0.01, patience=3)], keys, data)
    monkeypatch.setattr(devices, "BATCHLESS_PLATFORMS", ())
    vmapped = train([mean_stage(0.01, patience=3)], keys, data)
    for one, other in zip(in_turn, vmapped, strict=True):
        np.testing.assert_allclose(one.history["mean"], other.history["mean"], rtol=1e-5)
        assert learned(one) == pytest.approx(learned(other), abs=1e-6)


def test_early_stopping_keeps_the_best_epoch():
    (result,) = train([mean_stage(0.01, patience=3)], [seed_key(0)], [table(4.0, valid_mean=2.0)])
    scores = result.history["mean"][0, :, 1]
    assert len(scores) == scores.argmin() + 1 + 3
    assert learned(result) == pytest.approx(2.0, abs=0.1)


@pytest.mark.parametrize("patience", [0, 20])
def test_divergence_is_reported(patience):
    (result,) = train([mean_stage(1e6, patience)], [seed_key(0)], [table(4.0)])
    assert result.diverged


def test_a_stage_sees_the_params_and_data_of_those_before_it():
    def shift(key, params, data):
        targets = data.train.targets._replace(values=data.train.targets.values + 10)
        return {"shift": jnp.float32(10)}, data._replace(train=data.train._replace(targets=targets))

    (result,) = train([stages.closed_form(shift), PLAIN], [seed_key(0)], [table(1.0)])
    assert result.params["shift"] == 10
    assert learned(result) == pytest.approx(11, abs=0.05)


def test_an_interrupted_run_resumes_to_the_same_result(tmp_path, monkeypatch):
    monkeypatch.setattr(resuming, "SECONDS_BETWEEN_SAVES", 0)
    keys, data, offers = [seed_key(0)], [table(5.0)], []

    class Interrupted(resuming.FolderCheckpoints):
        def offer(self, stage, leaves):
            super().offer(stage, leaves)
            offers.append(stage)
            if len(offers) == 2:
                raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        train([PLAIN], keys, data, checkpoints=Interrupted(tmp_path, "run", data))
    assert resuming.FolderCheckpoints(tmp_path, "run", data).load(0) is not None
    assert resuming.FolderCheckpoints(tmp_path, "other run", data).load(0) is None
    assert resuming.FolderCheckpoints(tmp_path, "run", [table(6.0)]).load(0) is None

    # The key only starts a run, so a result equal to key 0's shows that this one was resumed.
    kept = resuming.FolderCheckpoints(tmp_path, "run", data)
    (resumed,) = train([PLAIN], [seed_key(1)], data, checkpoints=kept)
    (whole,) = train([PLAIN], keys, data)
    np.testing.assert_array_equal(resumed.history["mean"], whole.history["mean"])
    assert learned(resumed) == learned(whole)

    (tmp_path / "notes.txt").write_text("mine")
    resuming.discard_checkpoints(tmp_path)
    assert [path.name for path in tmp_path.iterdir()] == ["notes.txt"]


def test_seeds_beyond_32_bits_do_not_wrap():
    assert not np.array_equal(*(jax.random.key_data(seed_key(seed)) for seed in (1, 1 + 2**32)))


def test_the_rehearsal_compiles_every_program_that_training_then_runs(monkeypatch, caplog):
    rehearse = loop._rehearse

    def rehearse_and_forget(*arguments):
        rehearse(*arguments)
        assert caplog.text.count("Compiling") >= 3
        caplog.clear()

    monkeypatch.setattr(loop, "_rehearse", rehearse_and_forget)
    last = stages.closed_form(lambda key, params, data: (params | {"rows": data.rows + 1}, data))
    with jax.log_compiles():
        train([mean_stage(members=2), last], [seed_key(0)], [table(1.0)])
    assert "Compiling" not in caplog.text
