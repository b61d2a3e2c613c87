"""Checkpoints within an epoch, and resuming them on another number of ranks."""

import pytest

from ppdata.commands.train.trainer import Trainer, train
from ppdata.loader.assembly import Ranks
from tests.commands.test_trainer import same_weights, saved_loader_state, small_config  # noqa: F401
from tests.helpers import held_open


class PowerFailure(BaseException):
    """Unlike a signal, it gives the trainer no time to save."""


def note_steps(monkeypatch, fails_after=None):
    """Returns a list, which gets the `epochs_done` of each step."""
    noted = []
    train_one_step = Trainer._step

    def step(trainer, batch, epochs_done):
        if len(noted) == fails_after:
            raise PowerFailure
        noted.append(epochs_done)
        return train_one_step(trainer, batch, epochs_done)

    monkeypatch.setattr(Trainer, "_step", step)
    return noted


def test_a_checkpoint_within_an_epoch_gives_the_same_weights(small_config, tmp_path, monkeypatch):  # noqa: F811
    uninterrupted = train(small_config()).model.state_dict()
    with monkeypatch.context() as patch, pytest.raises(PowerFailure):
        note_steps(patch, fails_after=3)
        train(small_config("Global.save_batch_step=2"))
    assert saved_loader_state(tmp_path / "out")["step"] == 2
    resumed = train(small_config(f"Global.checkpoints={tmp_path}/out/latest"))
    assert same_weights(uninterrupted, resumed.model.state_dict())


def test_a_checkpoint_that_is_open_on_windows_loses_no_training(small_config, tmp_path):  # noqa: F811
    train(small_config("Global.epoch_num=1"))
    folder = tmp_path / "out"
    with held_open(folder / "latest.state.npz"):
        trained = train(small_config(f"Global.checkpoints={folder}/latest")).model.state_dict()
    assert saved_loader_state(folder)["epoch"] == 1
    (spare,) = folder.glob("latest_*.state.npz")
    assert same_weights(trained, train(small_config(f"Global.checkpoints={spare}")).model.state_dict())


def test_the_learning_rate_goes_on_where_two_ranks_stopped(small_config, tmp_path, monkeypatch):  # noqa: F811
    with monkeypatch.context() as patch, pytest.raises(PowerFailure):
        # Only the loader sees two ranks, so no second process is needed.
        patch.setattr("ppdata.adapters.paddle.current_ranks", lambda: Ranks(0, 2))
        note_steps(patch, fails_after=1)
        train(small_config("Global.save_batch_step=1"))
    epochs_done = note_steps(monkeypatch)
    train(small_config(f"Global.checkpoints={tmp_path}/out/latest"))
    # The two ranks have left 4 of their 6 batches. An epoch on one rank has 5.
    assert epochs_done == pytest.approx([2 / 6, 3 / 6, 4 / 6, 5 / 6, 1, 1.2, 1.4, 1.6, 1.8])
    assert saved_loader_state(tmp_path / "out")["epoch"] == 2
