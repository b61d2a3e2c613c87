import os
import pickle

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ppdata import DataError, HandwritingDataSet, build_dataloader, load_config
from ppdata.commands.train.retrieval import rank_recipes
from ppdata.commands.train.scores import bleu
from ppdata.examples.common import save_image
from ppdata.examples.recipes import record_of, save_part
from ppdata.imaug import CodeLabelEncode
from ppdata.sources.storage.pickles import unpickle
from tests.helpers import ROOT, digests, noise


def shipped(name, folder, *settings):
    settings = [f"dataset.data_dir={folder}", "dataset.validation_split=", "loader.shuffle=false", *settings]
    overrides = [f"{mode}.{setting}" for mode in ("Train", "Eval") for setting in settings]
    return load_config(ROOT / "configs" / f"{name}.yml", [f"Global.character_dict_path={folder}/dict", *overrides])


@pytest.fixture
def iam(tmp_path):
    for number in range(5):
        save_image(tmp_path / "a01" / "a01-000u" / f"a01-000u-00-0{number}.png", noise(20, 40, number))

    def save(text, **keys):
        (tmp_path / "words.csv").write_bytes(text.replace("@", "a01-000u-00-0").encode())
        return {"label_file_list": tmp_path / "words.csv", **keys}

    return save


CSV = 'path,text\n@0.png,NA\n@1.png,null\n@2.png,007\n@3.png,"a,""b"""\n'
WORDS = ["NA", "null", "007", 'a,"b"']


@pytest.mark.parametrize(
    ("text", "keys"),
    [
        (CSV, {}),
        (CSV + ",\n,\n", {}),
        (CSV.replace(",", ", ").replace("a, ", "a,"), {}),
        ("\ufeffMy words,,\r\n" + CSV.replace("\n", ",\r\n\r\n").replace("path,text", '"Path",Text'), {}),
        (
            'w;n;f\nNA;1;@0\nnull;2;@1\n007;3;@2\n"a,""b""";4;@3',
            {"delimiter": ";", "path_column": "f", "text_column": "w"},
        ),
        ("#--- words.txt\n#\n" + "".join(f"@{n} ok 154 408 768 27 -1 AT {w}\n" for n, w in enumerate(WORDS)), {}),
    ],
)
def test_words_stay_text(iam, text, keys):
    assert [sample["label"] for sample in HandwritingDataSet(iam(text, **keys))] == WORDS


def test_an_unusual_delimiter_names_the_key_and_a_stray_quote_costs_one_line(iam, tmp_path, caplog):
    with pytest.raises(DataError, match=r"words\.csv:1.*`delimiter`"):
        HandwritingDataSet(iam(CSV.replace(",", ":")))
    path = iam(CSV.replace("@1.png", '@4.png,"\n@1.png'))["label_file_list"]
    assert (
        len(
            next(
                iter(build_dataloader(shipped("handwriting_ctc", tmp_path, f"dataset.label_file_list={path}"), "Eval"))
            )[2]
        )
        == 4
    )
    assert "words.csv:3: malformed line" in caplog.text


def test_the_ctc_batch(iam, tmp_path):
    path = iam("path,text\n@0.png,ba\n@1.png,c a\n")["label_file_list"]
    loader = build_dataloader(shipped("handwriting_ctc", tmp_path, f"dataset.label_file_list={path}"), "Train")
    ((images, targets, lengths),) = loader
    assert loader.dataset.info_dict["character"] == ["blank", " ", "a", "b", "c"]
    assert (images.shape, targets.tolist(), lengths.tolist()) == ([2, 1, 32, 128], [3, 2, 4, 1, 2], [2, 3])
    assert targets.numpy().dtype == np.int64


def test_code_tokens():
    tokens = ["x_y", "1", " ", "=", "-1.5", "+2e-3", "-", "7", "\n", "\t", "é", "(", ".5", ")"]
    assert CodeLabelEncode.entries_in("".join(tokens), {}) == tokens


@given(st.text())
def test_joining_code_tokens_gives_the_code_back(code):
    assert "".join(CodeLabelEncode.entries_in(code, {})) == code


def test_the_code_batch(tmp_path, caplog):
    for folder, code in {"a": "f(1)\n", "b/deep/er": "\ufefff(1) f(2)\r\n", "c": None}.items():
        save_image(tmp_path / folder / "image.jpg", noise(200, 300))
        if code:
            (tmp_path / folder / "code.txt").write_bytes(code.encode())
    loader = build_dataloader(shipped("image_to_code", tmp_path, "loader.max_bad_ratio=0.5"), "Eval")
    ((images, targets, lengths),) = loader
    assert loader.dataset.info_dict["character"] == ["<pad>", "<start>", "<end>", "<unk>", "\n", "(", ")", "1", "f"]
    assert targets.tolist() == [[1, 8, 5, 7, 6, 3, 8, 5, 3, 6, 4, 2], [1, 8, 5, 7, 6, 4, 2, 0, 0, 0, 0, 0]]
    assert (images.shape, lengths.tolist()) == ([2, 3, 64, 64], [12, 7])
    assert "c: missing text" in caplog.text


@pytest.fixture
def recipes(tmp_path):
    photos = [f"0fa8{n}.jpg" for n in range(7)]
    for number, name in enumerate(photos):
        save_image(tmp_path / "val/0/f/a/8" / name, np.full((300, 400, 3), 30 * number, np.uint8))
    records = {
        "short": record_of([7], np.ones((2, 1024), np.float32), 4, photos),
        "long": record_of([8, 9, 40000], np.full((25, 1024), 2.0), 0, photos[6:]),
    }
    save_part(tmp_path, "val", records, {"short": ["Salt"], "long": ["Olive Oil", "salt", "Egg"]})
    return lambda *settings: shipped("recipe_multimodal", tmp_path, "dataset.part=val", *settings)


def test_the_recipe_batch(recipes, tmp_path):
    (tmp_path / "val_ids.pkl").rename(tmp_path / "val_keys.pkl")
    ((image, small, steps, step_count, words, word_count, caption, length, category, hot, ids),) = build_dataloader(
        recipes(), "Eval"
    )
    assert (image.shape, small.shape, ids) == ([2, 3, 224, 224], [2, 3, 128, 128], ["long", "short"])
    assert np.allclose(image[1, :, 9, 9], small[1, :, 9, 9]) and float(image[1, 0, 0, 0]) == pytest.approx(
        -0.485 / 0.229
    )
    assert (steps[:, :, 0].tolist(), step_count.tolist()) == ([[2] * 20, [1, 1] + [0] * 18], [20, 2])
    assert (words.tolist(), word_count.tolist()) == ([[8, 9, 40000, 1] + [0] * 16, [7, 1] + [0] * 18], [4, 2])
    assert (caption.tolist(), length.tolist()) == ([[1, 5, 6, 4, 2], [1, 6, 2, 0, 0]], [5, 3])
    assert (category.tolist(), hot.tolist()) == ([0, 4], [[0, 0, 0, 0, 1, 1, 1], [0, 0, 0, 0, 0, 0, 1]])
    ((retrieval, training),) = build_dataloader(recipes("loader.collate_fn=RecipeGroupsCollator"), "Eval")
    assert digests([retrieval]) == digests([[image, steps, step_count, words, word_count, ids]])
    assert digests([training]) == digests(
        [[image, small, steps, step_count, words, word_count, caption, length, category, hot]]
    )


def test_training_draws_from_the_first_five_photos(recipes):
    loader = build_dataloader(recipes(), "Train")
    levels = {round((float(batch[0][1, 0, 0, 0]) * 0.229 + 0.485) * 255 / 30) for _ in range(50) for batch in loader}
    assert levels == {0, 1, 2, 3, 4}


def test_an_unreadable_photo_is_a_bad_sample(recipes, tmp_path, caplog):
    (tmp_path / "val/0/f/a/8/0fa86.jpg").write_bytes(cv2.imencode(".jpg", noise(99, 99))[1][:900].tobytes())
    assert [batch[-1] for batch in build_dataloader(recipes("loader.max_bad_ratio=0.5"), "Eval")] == [["short"]]
    assert "val_lmdb:long: unreadable image" in caplog.text


def test_a_pickle_that_names_another_class_is_refused(recipes, tmp_path):
    class Trap:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    (tmp_path / "val_split.pkl").write_bytes(pickle.dumps(Trap()))
    with pytest.raises(DataError, match=r"val_split\.pkl.*mkdir, and is refused"):
        build_dataloader(recipes(), "Eval")
    assert not (tmp_path / "ran").exists()
    with pytest.raises(DataError, match="damaged"):
        unpickle(pickle.dumps(list(range(99)))[:50])


@pytest.mark.parametrize("protocol", range(6))
def test_pickles_of_any_protocol(protocol):
    content = unpickle(pickle.dumps({"a": np.arange(3, dtype=np.uint16), "b": [np.float64(2), b"\xe9"]}, protocol))
    assert (content["a"].tolist(), content["b"]) == ([0, 1, 2], [2, b"\xe9"])


def test_a_python_2_pickle():
    assert unpickle(b"(lp0\nS'jalape\\xf1o'\np1\na.") == ["jalapeño"]


def test_metrics():
    assert bleu([("abcde", "abcde")]) == 1
    assert bleu([("abcdef", "abcdx")]) == pytest.approx((4 / 5 * 3 / 4 * 2 / 3 / 2) ** 0.25 * np.exp(-0.2))
    assert rank_recipes(np.eye(3), np.array([[1, 0.9, 0], [0, 0.5, 0], [0, 0, 0]])).tolist() == [1, 2, 3]
