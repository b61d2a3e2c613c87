import json

import pytest

from ppdata import ConfigError, DataError, SimpleDataSet, build_dataloader
from ppdata.builder import build_parts
from ppdata.loader.assembly import Ranks
from tests.helpers import DECODE, RESIZE, Words, config_for, keep, labels_in, labels_of


@pytest.mark.parametrize("kind", ["labels", "lmdb", "mix"])
def test_train_and_eval_are_disjoint_parts_whatever_the_global_seed(words, tmp_path, kind):
    dataset = words.to_lmdb(tmp_path / "db") if kind == "lmdb" else words.section()
    dataset = {"name": "BalancedDataSet", "datasets": [dataset | {"batch_ratio": 1}]} if kind == "mix" else dataset
    dataset |= {"validation_split": 0.2}
    training = labels_in(config_for(dataset), "Train")
    validation = labels_in(config_for(dataset, global_config={"seed": 7}, batch_size_per_card=3))
    assert len(validation) == 8 and sorted(training + validation) == sorted(words.labels)
    assert set(validation) != set(labels_in(config_for(dataset | {"split_seed": 1})))
    assert labels_in(config_for(dataset | {"split_shuffle": False})) == words.labels[32:]


def test_substitutes_and_partners_never_come_from_the_validation_part(words):
    section = words.section(validation_split=0.5, split_shuffle=False)
    words.image(0).unlink()
    dataset = section | {"transforms": [DECODE, {"RecConAug": {"prob": 1}}, RESIZE, keep("image", "label")]}
    loader = build_dataloader(config_for(dataset, batch_size_per_card=2), "Train")
    assert {int(n) for _ in range(20) for label in labels_of(loader) for n in label.split("w")[1:]} == set(range(1, 20))
    assert [sample["label"] for sample in SimpleDataSet(section, {}, "Eval")] == words.labels[20:]


@pytest.mark.parametrize("other", [{}, {"validation_split": 0.3}, {"validation_split": 0.2, "split_seed": 1}])
def test_splits_that_would_overlap_are_refused(words, other):
    config = config_for(words.section(validation_split=0.2)) | {"Eval": config_for(words.section(**other))["Eval"]}
    with pytest.raises(ConfigError, match="would overlap"):
        build_dataloader(config, "Eval")


def test_a_dictionary_is_built_once_from_all_training_members_even_if_eval_comes_first(tmp_path):
    sets = [Words(tmp_path / name, 3, name) for name in "abc"]
    transforms = [{"CTCLabelEncode": None}, keep("label")]
    mix = {"name": "BalancedDataSet", "datasets": [each.section(batch_ratio=1) for each in sets[:2]]}
    path = tmp_path / "new" / "dict.txt"
    config = config_for(
        mix | {"transforms": transforms}, global_config={"build_dict": True, "character_dict_path": path}
    )
    config["Eval"] = config_for(sets[2].section(transforms=transforms))["Eval"]
    with pytest.raises(ConfigError, match="only a Train section"):
        build_dataloader({key: config[key] for key in ("Global", "Eval")}, "Eval")
    expected = {"character": ["blank", *"012ab"], "vocab_size": 6}
    assert build_dataloader(config, "Eval").dataset.info_dict == expected
    sets[0].write(["img/0.png\tz"])
    assert build_parts(config, "Train", Ranks(1, 2)).dataset.info_dict == expected
    assert path.read_text() == "0\n1\n2\na\nb\n"


def test_a_vocabulary_from_a_later_version_is_refused(words, tmp_path):
    (tmp_path / "v.json").write_text(json.dumps({"format": "ppdata-vocabulary", "version": 2, "tokens": []}))
    with pytest.raises(DataError, match="Upgrade"):
        SimpleDataSet(words.section(transforms=["CodeLabelEncode"]), {"character_dict_path": tmp_path / "v.json"})


@pytest.mark.parametrize("training_is_outer", [True, False])
def test_a_split_of_a_folder_inside_the_other_tree_is_refused(words, tmp_path, training_is_outer):
    inner = words.to_lmdb(tmp_path / "tree" / "a") | {"validation_split": 0.2}
    outer = inner | {"data_dir": tmp_path / "tree", "validation_split": None}
    training, evaluation = (outer, inner) if training_is_outer else (inner, outer)
    with pytest.raises(ConfigError, match="inside the other, so they would overlap"):
        build_dataloader(config_for(training) | {"Eval": config_for(evaluation)["Eval"]}, "Eval")


def test_an_lmdb_has_the_same_parts_in_a_tree_but_sample_folders_do_not(words, tmp_path):
    inner = words.to_lmdb(tmp_path / "tree" / "a") | {"validation_split": 0.2}
    config = config_for(inner | {"data_dir": tmp_path / "tree"}) | {"Eval": config_for(inner)["Eval"]}
    assert sorted(labels_in(config, "Train") + labels_in(config)) == sorted(words.labels)
    for mode in ("Train", "Eval"):
        config[mode]["dataset"]["name"] = "ImageCodeDataSet"
    with pytest.raises(ConfigError, match="would overlap"):
        build_dataloader(config, "Eval")


def test_a_folder_whose_name_only_starts_alike_is_no_overlap(words, tmp_path):
    evaluation = words.to_lmdb(tmp_path / "db2") | {"validation_split": 0.2}
    config = config_for(words.to_lmdb(tmp_path / "db")) | {"Eval": config_for(evaluation)["Eval"]}
    assert len(labels_in(config)) == 8
