import json
import pickle

import numpy as np
import paddle
import pytest

from ppdata.commands.models.tables import RowPlan, find_tables
from ppdata.commands.models.weights import read_weights
from ppdata.imaug.rec.labels import CTC_LAYOUT, NRTR_LAYOUT, SAR_LAYOUT

OLD = "abce "
NEW = "écXab "
SAR = {"name": "MultiHead", "head_list": [{"CTCHead": None}, {"SARHead": None}]}
NRTR = {"name": "MultiHead", "head_list": [{"CTCHead": None}, {"NRTRHead": None}]}


def tokens(layout, entries):
    return [*layout.before, *entries, *layout.after]


def tables_for(entries, head):
    """PaddleOCR's parameters, each with its axis and the token of each row."""
    ctc = tokens(CTC_LAYOUT, entries)
    if head is SAR:
        return {
            "head.ctc_head.fc.weight": (1, ctc),
            "head.ctc_head.fc.bias": (None, ctc),
            "head.sar_head.decoder.embedding.weight": (0, tokens(SAR_LAYOUT, entries)),
            "head.sar_head.decoder.prediction.weight": (1, tokens(SAR_LAYOUT, entries)[:-1]),
            "head.sar_head.decoder.prediction.bias": (None, tokens(SAR_LAYOUT, entries)[:-1]),
        }
    nrtr = [*tokens(NRTR_LAYOUT, entries), "unused"]
    return {
        "head.ctc_head.fc2.weight": (1, ctc),
        "head.ctc_head.fc2.bias": (None, ctc),
        "head.gtc_head.embedding.embedding.weight": (0, nrtr),
        "head.gtc_head.tgt_word_prj.weight": (1, nrtr),
    }


@pytest.fixture
def prepare(tmp_path):
    """Writes old.pdparams, both dictionaries and my.yml, and gives the old weights."""

    def write(head, prefixes=("",), architecture=None):
        rng = np.random.default_rng(0)
        weights = {}
        for prefix in prefixes:
            # This has as many columns as the CTC head, and must not change.
            weights[f"{prefix}head.ctc_head.fc1.weight"] = rng.random((6, 6), np.float32)
            for name, (axis, row_tokens) in tables_for(OLD, head).items():
                shape = {0: (len(row_tokens), 6), 1: (6, len(row_tokens)), None: len(row_tokens)}[axis]
                weights[prefix + name] = rng.standard_normal(shape, np.float32)
        paddle.save({name: paddle.to_tensor(array) for name, array in weights.items()}, str(tmp_path / "old.pdparams"))
        (tmp_path / "old.txt").write_text("\n".join(OLD.strip()), "utf-8")
        (tmp_path / "new.txt").write_text("\n".join(NEW.strip()), "utf-8")
        global_config = {"character_dict_path": "new.txt", "use_space_char": True}
        config = {"Global": global_config, "Architecture": architecture or {"Head": head}}
        (tmp_path / "my.yml").write_text(json.dumps(config))
        return weights

    return write


REMAP = "remap old.pdparams new.pdparams --dict old.txt -c my.yml"


def rows_by_token(array, axis, row_tokens):
    return dict(zip(row_tokens, np.moveaxis(np.asarray(array), axis or 0, 0).tolist(), strict=True))


@pytest.mark.parametrize("head", [SAR, NRTR], ids=["SAR", "NRTR"])
@pytest.mark.parametrize("prefixes", [("",), ("Teacher.", "Student.")], ids=["one", "pair"])
def test_every_known_token_keeps_its_row_in_every_head(run, prepare, head, prefixes):
    pair = {"Models": {"Teacher": {"Head": head}, "Student": {"Head": head}}}
    old = prepare(head, prefixes, pair if len(prefixes) == 2 else None)
    output = run(REMAP)
    assert "Added 2: 'é' 'X'" in output and "Dropped 1: 'e'" in output
    new = {name: tensor.numpy() for name, tensor in paddle.load("new.pdparams").items()}
    assert new.keys() == old.keys()
    for prefix in prefixes:
        assert np.array_equal(new[f"{prefix}head.ctc_head.fc1.weight"], old[f"{prefix}head.ctc_head.fc1.weight"])
        for name, (axis, old_tokens) in tables_for(OLD, head).items():
            before = rows_by_token(old[prefix + name], axis, old_tokens)
            after = rows_by_token(new[prefix + name], *tables_for(NEW, head)[name])
            mean = np.mean([before[entry] for entry in OLD], axis=0)
            assert after.pop("X") == pytest.approx(mean, abs=1e-6)
            assert after.pop("é") == pytest.approx((mean + before.pop("e")) / 2, abs=1e-6)
            assert after == before


def test_one_model_takes_the_student_of_a_pair(run, prepare):
    old = prepare(SAR, ("Teacher.", "Student."))
    assert "only the student" in run(REMAP)
    assert paddle.load("new.pdparams")["head.ctc_head.fc.bias"].numpy()[0] == old["Student.head.ctc_head.fc.bias"][0]


def test_equal_entries_and_other_spellings():
    assert RowPlan("a b ", " ab").kept == {0: 3, 1: 0, 2: 2}  # Only the last space was trained.
    assert RowPlan("a a", "a a").kept == {0: 0, 1: 1, 2: 2}
    assert RowPlan(["e\u0301", "a"], ["a", "é"]).kept == {0: 1, 1: 0}
    assert RowPlan("aA1", "Ａ１Bá").relatives == {0: 1, 1: 2, 3: 0}


@pytest.mark.parametrize(
    "convert",
    [np.float16, lambda floats: (floats.view(np.uint32) >> 16).astype(np.uint16)],
    ids=["float16", "bfloat16"],
)
def test_weights_of_half_precision(convert):
    weights = {"head.fc.bias": convert(np.array([9, -1, 4], np.float32))}
    moved = RowPlan("ab", "b字a").apply(weights, find_tables(weights))["head.fc.bias"]
    assert moved.tobytes() == convert(np.array([9, 4, 1.5, -1], np.float32)).tobytes()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("-o Architecture.Head.name=AttentionHead", "layout of AttentionHead"),
        ("-o Architecture.algorithm=CompactCRNN", "another model"),
        ("-o Architecture=", "names none"),
        ("--dict my.yml", "has 1 entries"),
    ],
)
def test_what_does_not_fit_is_refused(run, prepare, tmp_path, options, message):
    prepare(SAR)
    assert message in run(f"{REMAP} {options}", code=2)
    assert not (tmp_path / "new.pdparams").exists()


def test_weights_of_an_unknown_layout_are_refused(run, prepare, tmp_path):
    weights = prepare(SAR)
    odd_head = weights | {"head.sar_head.decoder.prediction.bias": np.zeros(9, np.float32)}
    for content, message in [
        (odd_head, "does not know this layout"),
        ({"head.out.weight": np.zeros(6)}, "no head"),
        ([1, 2], "does not hold"),
    ]:
        (tmp_path / "old.pdparams").write_bytes(pickle.dumps(content))
        assert message in run(REMAP, code=2)


def test_no_file_is_lost(run, prepare, tmp_path):
    prepare(SAR)
    assert "replace the input" in run("remap old.pdparams old.pdparams --dict old.txt -c my.yml --force", code=2)
    assert "must end with" in run("remap old.pdparams old.txt --dict old.txt -c my.yml --force", code=2)
    run(REMAP)
    assert "--force" in run(REMAP, code=2)
    assert "no longer read a space" in run(f"{REMAP} --force -o Global.use_space_char=false")
    assert read_weights(tmp_path / "new.pdparams")["head.ctc_head.fc.bias"].shape == (6,)


def test_no_code_in_the_file_is_run(run, prepare, tmp_path):
    class MakesAFile:
        def __reduce__(self):
            return open, (str(tmp_path / "made"), "w")

    weights = prepare(SAR)
    (tmp_path / "old.pdparams").write_bytes(pickle.dumps(weights | {"other": MakesAFile()}))
    assert "refused" in run(REMAP, code=2)
    assert not (tmp_path / "made").exists()
