import itertools
import json
import tracemalloc

import numpy as np
import pytest

from ppdata.commands.audit.comparing import Comparer
from ppdata.commands.models.recognizer import Recognizer
from tests.commands.bar_reader import draw, write_onnx, write_samples


@pytest.fixture
def audit(run, tmp_path, capsys):
    """Writes the samples, and gives the JSON of their audit."""

    def run_audit(samples, options="", entries="abcAé", source="labels.txt"):
        write_onnx(tmp_path / "bars.onnx", entries)
        write_samples(tmp_path, samples, entries)
        output = run(f"audit {source} --model bars.onnx --json {options}")
        return json.JSONDecoder().raw_decode(output)[0]  # Warnings may follow.

    return run_audit


def lines_of(verdicts):
    return [int(verdict["location"].rpartition("labels.txt:")[2]) for verdict in verdicts]


def test_scores_and_suspects(audit, tmp_path):
    result = audit([("abc", "abc"), ("abc", "ab"), ("aac", "abc"), ("cabb", "cabb")])
    assert (result["version"], result["samples"], result["accuracy"]) == (1, 4, 0.5)
    assert result["character_error_rate"] == 2 / 12
    assert {(row["label"], row["prediction"], row["count"]) for row in result["confusions"]} == {
        ("", "c", 1),
        ("b", "a", 1),
    }
    assert [(row["length"], row["accuracy"]) for row in result["by_length"]] == [("2", 0), ("3", 0.5), ("4-5", 1)]
    assert result["by_character"][0] == {"character": "b", "occurrences": 5, "errors": 1}
    assert lines_of(result["suspects"]) == [3, 2]
    assert (result["suspects"][0]["label"], result["suspects"][0]["prediction"]) == ("abc", "aac")
    assert (tmp_path / "labels.txt").read_text().splitlines()[2] == "img/3.png\tabc"


def test_a_label_that_the_model_nearly_read_ranks_below_a_plainly_wrong_one(audit):
    unclear = draw("c")
    unclear[:, :8] -= 21  # just over halfway to "a"
    assert lines_of(audit([(unclear, "c"), ("a", "c")])["suspects"]) == [2, 1]


def test_turned_images_are_named_and_their_labels_are_judged_upright(audit):
    image = draw("aabcbc")
    samples = [(np.rot90(image, quarters), "aabcbc") for quarters in range(4)]
    result = audit([*samples, (np.rot90(image, 2), "aabcbé"), ("aabcbc", "cbbéaé")])
    assert [verdict["turn"] for verdict in result["turned"]] == [270, 180, 90, 180]
    assert lines_of(result["turned"]) == [2, 3, 4, 5]
    assert sorted(lines_of(result["suspects"])) == [5, 6]
    assert result["accuracy"] == 1 / 6


def test_only_the_characters_that_the_model_has_are_judged(audit):
    result = audit([("abc", "a字c"), ("ac", "a字c"), ("abc", "b字c"), ("abc", "文字"), ("éb", "é\u0358b"), ("a", "a")])
    assert lines_of(result["not_judged"]) == [1, 2, 4, 5]
    assert lines_of(result["suspects"]) == [3]
    assert result["suspects"][0]["unknown_characters"] == ["字"]
    assert result["unknown_characters"] == {"字": 4, "文": 1, "\u0358": 1}
    assert (result["accuracy"], result["within_dictionary"]["accuracy"]) == (1 / 6, 1)


def test_what_counts_as_equal(audit):
    samples = [("é", "e\u0301"), ("Ab", "aB"), ("a b", "ab")]
    assert audit(samples)["accuracy"] == 1 / 3
    assert lines_of(audit(samples, "--ignore-case")["suspects"]) == [3]
    assert audit(samples, "--ignore-case --ignore-spaces")["accuracy"] == 1


def test_a_label_that_is_too_long_for_its_image_comes_first(audit):
    assert lines_of(audit([("a", "b"), ("a", "ab" * 100), ("a", "a" * 30)])["suspects"]) == [2, 3, 1]


def test_right_to_left_labels_in_either_order(audit, tmp_path):
    entries = "אבגםן"
    typed = ["אבם", "בגן", "גאם", "אגן"]
    for labels in (typed, [label[::-1] for label in typed]):
        assert audit(list(zip([label[::-1] for label in typed], labels, strict=True)), entries=entries)["accuracy"] == 1
    assert audit([("גבא", "אבב")], entries=entries)["suspects"][0]["prediction"] == "אבג"

    datasets = [
        {"name": "SimpleDataSet", "label_file_list": ["labels.txt"], "label_order": order, "batch_ratio": 1}
        for order in ("visual", "logical")
    ]
    config = {"Train": {"dataset": {"name": "BalancedDataSet", "datasets": datasets}}}
    (tmp_path / "my.yml").write_text(json.dumps(config))
    assert audit([("גבא", "גבא")], entries=entries, source="-c my.yml")["accuracy"] == 0.5


def test_bad_samples_are_listed_and_not_scored(audit, run, tmp_path):
    audit([("a", "a"), ("b", "b"), ("c", " ")])
    (tmp_path / "img" / "2.png").unlink()
    result = json.loads(run("audit labels.txt --model bars.onnx --json"))
    assert (result["samples"], lines_of(result["skipped"])) == (1, [2, 3])
    (tmp_path / "img" / "1.png").write_text("no image")
    assert "No sample could be read" in run("audit labels.txt --model bars.onnx", code=2)


def test_an_lmdb_and_an_export_are_read_but_pages_are_not(audit, run, tmp_path):
    audit([("a", "a"), ("b", "c")])
    run("convert labels.txt db --to lmdb")
    assert "'c' is read as 'b'" in run("audit db --model bars.onnx")
    for number, label in ((1, "a"), (2, "c")):
        (tmp_path / "img" / f"{number}.gt.txt").write_text(label)
    assert "'c' is read as 'b'" in run("audit img --model bars.onnx")
    write_samples(tmp_path, [("a", '[{"transcription": "a", "points": [[0, 0], [9, 0], [9, 9], [0, 9]]}]')])
    assert "--crops" in run("audit labels.txt --model bars.onnx", code=2)


def test_the_report_shows_images_and_keeps_labels_as_text(audit, run, tmp_path):
    audit([("abc", "b<script>\x1b"), ("a", "b"), ("a", "a")], "--html report.html")
    page = (tmp_path / "report.html").read_text("utf-8")
    assert page.count("<img") == 2 and "labels.txt:1" in page and "<mark>b</mark>" in page
    assert "<script" not in page and "\x1b" not in page
    assert "\x1b" not in run("audit labels.txt --model bars.onnx")
    assert ".html" in run("audit labels.txt --model bars.onnx --html img/1.png --force", code=2)


def test_no_output_of_the_model_is_kept(audit, monkeypatch):
    read = Recognizer.read

    def read_with_a_large_output(self, image):
        reading = read(self, image)
        return reading._replace(probabilities=np.pad(reading.probabilities, [(0, 0), (0, 20_000)]))  # 3 MB

    audit([("a", "b")])  # This imports all modules.
    monkeypatch.setattr(Recognizer, "read", read_with_a_large_output)
    tracemalloc.start()
    try:
        assert len(audit([("a", "b")] * 50, "--html report.html")["suspects"]) == 50
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak < 20e6


@pytest.mark.parametrize("label", ["a", "aa", "ab", "aba", "abb", "bbb", "aaaa"])
def test_suspicion_agrees_with_trying_every_path(label):
    probabilities = np.random.default_rng(0).dirichlet(np.ones(3), size=5)
    best = 0.0
    for path in itertools.product(range(3), repeat=5):
        if "".join("-ab"[number] for number, _ in itertools.groupby(path)).replace("-", "") == label:
            best = max(best, probabilities[range(5), path].prod())
    expected = np.log(probabilities.max(axis=1).prod() / best) if best else np.inf
    comparer = Comparer("ab")
    assert comparer.suspicion(probabilities, comparer.spellings(label)) == pytest.approx(expected)


def test_an_entry_of_several_characters_may_be_used_or_not():
    comparer = Comparer(["a", "b", "ab"])
    for classes in ([1, 2], [3, 0]):
        assert comparer.suspicion(np.eye(4)[classes], comparer.spellings("ab")) == 0


def test_an_image_is_named_even_if_the_model_reads_it_upside_down(audit, monkeypatch):
    read = Recognizer.read

    def read_either_way_up(self, image):
        """The top row is marked. Like PP-OCRv6, this is less sure of an image that is upside down."""
        is_upside_down = image[-1, 0, 0] == 255
        if is_upside_down:
            return read(self, np.rot90(image, 2))._replace(confidence=0.8)
        return read(self, image)

    monkeypatch.setattr(Recognizer, "read", read_either_way_up)
    image = draw("aabbcc")
    image[0] = 255
    result = audit([(image, "aabbcc"), (np.rot90(image, 2), "aabbcc")])
    assert (result["accuracy"], lines_of(result["turned"]), result["suspects"]) == (1, [2], [])
