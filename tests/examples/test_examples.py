import pytest

from ppdata import load_config
from ppdata.commands.train.trainer import train
from tests.helpers import ROOT


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "epochs", "score", "min_score"),
    [
        ("det_db", 4, "hmean", 0.7),
        ("cls_angle", 2, "acc", 0.65),
        ("formula_zip", 3, "norm_edit_dis", 0.55),
        ("handwriting_ctc", 3, "norm_edit_dis", 0.6),
        ("image_to_code", 2, "bleu", 0.6),
        ("recipe_multimodal", 3, "recall_5", 0.3),
    ],
)
def test_each_reference_model_beats_chance_on_unseen_examples(tmp_path, monkeypatch, name, epochs, score, min_score):
    monkeypatch.chdir(tmp_path)
    trainer = train(load_config(ROOT / "configs" / f"{name}.yml", [f"Global.epoch_num={epochs}"]))
    assert trainer.losses[-1] < trainer.losses[0]
    assert trainer.best[score] > min_score
    assert not trainer.loader.stats.left_out
    assert (tmp_path / "output" / name / "latest.pdparams").exists()
