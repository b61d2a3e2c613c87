import re
from collections import Counter
from datetime import datetime
from random import Random

import pytest

from ppdata import ConfigError, SynthTextDataSet, build_dataloader
from ppdata.base.context import Context
from ppdata.sources.synthesis.patterns import parse_pattern
from tests.helpers import config_for, labels_of
from tests.text.small_fonts import bar_font


def texts_of(dataset, epoch=0):
    records = dataset.records
    return [records.read(index, Context(1000 * epoch + index, epoch))["label"] for index in range(len(records))]


@pytest.fixture
def corpus(tmp_path):
    def write(lines, name="corpus.txt"):
        (tmp_path / name).write_text("\n".join(lines), "utf-8")
        return str(tmp_path / name)

    return write


@pytest.mark.parametrize(
    "pattern",
    [
        r"[A-HJ-NP-Z]{2}-\d{4,6}",
        r"[京沪][A-C]·[\dA-F]{5}",
        r"(No\.|#) ?\d(,\d{3}){0,2}",
        r"[a\-z+][x-]\(\+\)",
        "a(b|)c",
    ],
)
def test_a_text_matches_its_pattern_as_a_regular_expression(pattern):
    make = parse_pattern(pattern)
    texts = {make(Random(seed)) for seed in range(100)}
    assert len(texts) > 1
    assert all(re.fullmatch(pattern, text) for text in texts)


def test_numbers_and_dates():
    rng = Random(0)
    assert {parse_pattern("<8-11> <08-10>")(rng) for _ in range(300)} == {
        f"{first} {second:02}" for first in range(8, 12) for second in range(8, 11)
    }
    for _ in range(300):
        long, short = parse_pattern("<date:%Y年%-m月%-d日 %H:%M/%d.%m.%y>")(rng).split("/")
        assert "年0" not in long
        assert datetime.strptime(long, "%Y年%m月%d日 %H:%M").strftime("%d.%m.%y") == short


@pytest.mark.parametrize(
    "pattern",
    [r"\d+", "a*", "(a", "a)", "[a", "[z-a]", "[^a]", "a{3,1}", "a{9999}", r"\q", "a\\", "<date:%Q>", "(" * 99],
)
def test_a_wrong_pattern_is_refused(pattern):
    with pytest.raises(ConfigError, match=r"patterns\.0: in `.*near character"):
        SynthTextDataSet({"patterns": pattern})


def test_patterns_are_new_in_each_epoch_and_in_eval():
    section = {"patterns": [r"\d{9}", "[a-z]{9}"], "count": 10}
    training = SynthTextDataSet(section)
    texts = texts_of(training)
    assert [text.isdigit() for text in texts] == [True, False] * 5
    assert len({*texts, *texts_of(training, 1), *texts_of(SynthTextDataSet(section, placement="Eval"))}) == 30


def test_count_takes_all_lines_in_turn(corpus):
    lines = [f"a{number}" for number in range(12)]
    short = SynthTextDataSet({"corpus": corpus(lines), "count": 4})
    assert sorted(text for epoch in range(3) for text in texts_of(short, epoch)) == sorted(lines)
    long = SynthTextDataSet({"corpus": [corpus(lines), corpus(["b", "c"], "more.txt")], "count": 42})
    assert Counter(texts_of(long, 5)) == dict.fromkeys([*lines, "b", "c"], 3)


def test_count_gives_eval_no_line_of_train(corpus):
    section = {"corpus": corpus([f"a{number}" for number in range(20)]), "count": 50, "validation_split": 0.25}
    training, evaluation = (set(texts_of(SynthTextDataSet(section, placement=mode))) for mode in ("Train", "Eval"))
    assert (len(training), len(evaluation), len(training | evaluation)) == (15, 5, 20)


@pytest.mark.parametrize("count", [None, 2])
def test_each_entry_appears_often_enough_and_in_context(corpus, tmp_path, caplog, count):
    entries = [*"abcdxyz123", "字", "好", "\u0301", "ก"]
    bar_font(dict.fromkeys("abcdxyz123? \u0301", 5), "Latin").save(tmp_path / "a.ttf")
    bar_font(dict.fromkeys("字好", 5), "Chinese").save(tmp_path / "b.ttf")
    bar_font(dict.fromkeys("字好", 6), "Chinese Two").save(tmp_path / "c.ttf")
    lines = [*["abab"] * 6, "ab " * 9 + "acb " + "ba " * 9, "?adb字ก", "xก"]
    section = {"corpus": corpus(lines), "fonts": tmp_path, "min_appearances": 7, "max_length": 8, "count": count}
    config = config_for({"name": "SynthTextDataSet", "max_bad_ratio": 1, **section}, batch_size_per_card=1)
    config["Global"]["character_dict_path"] = corpus(entries, "dict.txt")
    loader = build_dataloader(config, "Train")
    for _ in range(3):
        labels = labels_of(loader)
        counts = Counter("".join(labels))
        assert min(counts[entry] for entry in entries[:-1]) >= 7
        assert max(map(len, labels)) <= 8
        assert "".join(labels).count("\u0301") == len(re.findall("[a-z]\u0301", " ".join(labels)))
        labels = [label for label in labels if "\u0301" not in label]
        assert all(label in lines[6] and "acb" in label for label in labels if "c" in label)
        assert {label for label in labels if "d" in label} == {"adb字"}
    assert "No font has 1 of the dictionary's 14 entries, so they never appear: ก." in caplog.text
    assert "Latin lacks 2 (字 好)" in caplog.text
    assert "Chinese and 1 more lack 11 (" in caplog.text


def test_a_corpus_that_has_enough_gets_no_more_lines(corpus):
    section = {"corpus": corpus(["ab", "ba"]), "min_appearances": 2}
    assert texts_of(SynthTextDataSet(section, {"character_dict_path": corpus("ab", "dict.txt")})) == ["ab", "ba"]


def test_a_dictionary_alone_is_enough(corpus):
    encoder = {"CTCLabelEncode": {"character_dict_path": corpus("abcdefghijklmnopqrst", "dict.txt")}}
    dataset = SynthTextDataSet({"min_appearances": 3, "transforms": [encoder]}, {"max_text_length": 25})
    counts = Counter("".join(texts_of(dataset)))
    assert len(counts) == 20
    assert min(counts.values()) >= 3
    assert texts_of(dataset, 1) != texts_of(dataset)


def test_a_vowel_sign_stands_on_a_consonant(corpus, tmp_path):
    entries = "अआकख\u093e"
    bar_font(dict.fromkeys(entries, 5)).save(tmp_path / "a.ttf")
    dataset = SynthTextDataSet({"min_appearances": 30, "fonts": tmp_path}, {"character_dict_path": corpus(entries)})
    assert set(re.findall("(.)\u093e", " ".join(texts_of(dataset)))) == {"क", "ख"}


def test_balance_works_with_a_dictionary_that_is_still_to_be_built(corpus, tmp_path):
    section = {"corpus": corpus(["aaa", "ab"]), "min_appearances": 4, "transforms": ["CTCLabelEncode"]}
    global_config = {"character_dict_path": tmp_path / "new.txt", "build_dict": True, "max_text_length": 9}
    assert "".join(texts_of(SynthTextDataSet(section, global_config))).count("b") == 4


@pytest.mark.parametrize(
    ("section", "message"),
    [
        ({}, "no text to draw"),
        ({"corpus": "a.txt", "patterns": "a"}, "not both"),
        ({"min_appearances": 2}, "needs a dictionary"),
        ({"min_appearances": 2, "patterns": "a", "ratio_list": 0.5}, "ratio_list"),
        ({"patterns": "a", "language": "Chinese"}, "no language tag"),
        ({"patterns": "a", "look": "foto"}, "'photo'"),
    ],
)
def test_wrong_settings_are_named(section, message):
    with pytest.raises(ConfigError, match=message):
        SynthTextDataSet(section)
