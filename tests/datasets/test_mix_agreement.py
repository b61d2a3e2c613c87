import pytest

from ppdata import BatchBalancedDataLoader, ConfigError, SimpleDataSet, build_dataloader
from tests.helpers import DECODE, RESIZE, config_for, keep

GLOBAL = {"max_text_length": 25}


def section(words, encoder="CTCLabelEncode", fields=("image", "label"), **settings):
    return words.section(transforms=[DECODE, {encoder: settings}, RESIZE, keep(*fields)])


def build_mix(*sections):
    datasets = [each | {"batch_ratio": 1} for each in sections]
    return build_dataloader(config_for({"name": "BalancedDataSet", "datasets": datasets}), "Train")


def with_dictionary(words, name, characters):
    (words.folder / name).write_text("\n".join(characters))
    return section(words, character_dict_path=words.folder / name)


def test_dictionaries_are_compared_by_their_entries(words):
    first = with_dictionary(words, "first.txt", "0123456789abcw")
    build_mix(first, with_dictionary(words, "copy.txt", "0123456789abcw")).close()
    message = r"datasets.0 \(.*labels.txt\) and .*datasets.1 .* dictionaries differ.* index 12 is 'b' .* and 'c'"
    with pytest.raises(ConfigError, match=message):
        build_mix(first, with_dictionary(words, "other.txt", "0123456789acbw"))
    with pytest.raises(ConfigError, match=r"15 and 16 entries, and index 15 is missing in the first and 'x'"):
        build_mix(first, with_dictionary(words, "longer.txt", "0123456789abcwx"))


@pytest.mark.parametrize(
    ("first", "second", "message"),
    [
        ({"fields": ["label", "length"]}, {"fields": ["length", "label"]}, r"fields differ.*\['length', 'label'\]"),
        ({}, {"fields": ["image", "label", "length"]}, "fields differ"),
        ({}, {"encoder": "NRTRLabelEncode"}, "special tokens differ.*start: <s>"),
        ({"encoder": "ABINetLabelEncode"}, {"encoder": "ABINetLabelEncode", "ignore_index": 0}, "ignore_index: 0"),
        (
            {"encoder": "ClsLabelEncode", "label_list": [0, 180]},
            {"encoder": "ClsLabelEncode", "label_list": [180, 0]},
            "classes differ",
        ),
    ],
)
def test_datasets_that_differ_are_refused(words, first, second, message):
    with pytest.raises(ConfigError, match=message):
        build_mix(section(words, **first), section(words, **second))


def test_a_dataset_that_tells_nothing_is_allowed_and_hides_no_difference(words):
    ctc, sar = (SimpleDataSet(section(words, name), GLOBAL) for name in ("CTCLabelEncode", "SARLabelEncode"))
    plain = [ctc[index] for index in range(8)]
    BatchBalancedDataLoader([plain, ctc], [1, 1], loader_args={"batch_size": 4}).close()
    with pytest.raises(ConfigError, match=r"dataset_list.1 .* and dataset_list.2 "):
        BatchBalancedDataLoader([plain, ctc, sar], [1, 1, 1], loader_args={"batch_size": 4})


def test_tokenizers_are_compared_by_their_tokens(words):
    tokenizers = pytest.importorskip("tokenizers")

    def with_tokenizer(name, vocabulary):
        (words.folder / name).mkdir()
        (words.folder / name / "tokenizer_config.json").write_text("{}")
        tokenizer = tokenizers.Tokenizer(tokenizers.models.BPE(vocabulary, []))
        (words.folder / name / "tokenizer.json").write_text(tokenizer.to_str())
        return section(words, "UniMERNetLabelEncode", rec_char_dict_path=words.folder / name, max_seq_len=9)

    first = with_tokenizer("first", {"a": 0, "b": 1})
    build_mix(first, with_tokenizer("copy", {"b": 1, "a": 0})).close()
    with pytest.raises(ConfigError, match="tokenizers differ"):
        build_mix(first, with_tokenizer("other", {"b": 0, "a": 1}))
