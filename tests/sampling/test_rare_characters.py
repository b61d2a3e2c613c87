from collections import Counter

import pytest

from ppdata import ConfigError, build_dataloader
from tests.helpers import DECODE, RESIZE, config_for, keep, labels_of

COMMON = [f"a{number:04b}" for number in range(14)]
LINES = [*COMMON, "ax0", "ax1", "ax00", "ax11", "az"]
SAMPLER = {"name": "RareCharacterSampler", "min_appearances": 10, "max_repeats": 6}


@pytest.fixture
def config(tmp_path):
    (tmp_path / "corpus.txt").write_text("\n".join(LINES), "utf-8")
    transforms = [DECODE, RESIZE, keep("image", "label")]
    dataset = {"name": "SynthTextDataSet", "corpus": str(tmp_path / "corpus.txt"), "transforms": transforms}
    return config_for(dataset, SAMPLER, batch_size_per_card=5)


def test_rare_lines_come_more_often_and_no_line_is_lost(config):
    loader = build_dataloader(config, "Train")
    epochs = [labels_of(loader) for _ in range(4)]
    for labels in epochs:
        counts = Counter(labels)
        assert {counts[line] for line in COMMON} == {1}
        assert counts["az"] == 6
        assert {counts[line] for line in LINES if "x" in line} <= {2, 3}
        assert len(labels) == 14 + 10 + 6
    assert len(set(map(tuple, epochs))) == 4


def test_ranks_share_one_order(config):
    whole = labels_of(build_dataloader(config, "Train"))
    parts = [labels_of(build_dataloader(config, "Train", rank=rank, world_size=2)) for rank in range(2)]
    assert parts == [whole[0::2], whole[1::2]]


def test_it_resumes_with_workers(config, start):
    loader = build_dataloader(config, "Train")
    labels_of(loader)
    batches = iter(loader)
    next(batches)
    state = loader.state_dict()
    rest = labels_of(batches)
    config["Train"]["loader"]["num_workers"] = 1
    with build_dataloader(config, "Train") as resumed:
        resumed.set_state_dict(state)
        assert labels_of(resumed) == rest


def test_it_takes_scales_and_refuses_unknown_keys(words):
    section = words.section(name="MultiScaleDataSet", transforms=[DECODE, keep("image", "label")])
    loader = build_dataloader(config_for(section, SAMPLER | {"scales": [[64, 32], [64, 48]], "first_bs": 4}), "Train")
    assert {images.shape[2] for images, _ in loader} == {32, 48}
    with pytest.raises(ConfigError, match="max_repeats"):
        build_dataloader(config_for(words.section(), SAMPLER | {"max_repeat": 2}), "Train")
