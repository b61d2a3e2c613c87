"""Handwritten formulas: zip files, the batches of CAN and BTTR, and batches under a pixel budget."""

import zipfile
from collections import Counter

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ppdata import DataError, FormulaDataSet, build_dataloader, load_config
from ppdata.datasets.pool import Pool
from ppdata.sampling.grouped import GroupedPlan, WithinBudget
from ppdata.sampling.plan import PlanSettings
from ppdata.sampling.schedule import Scale, Schedule
from tests.helpers import ROOT, digest, digests, keep

TWO_FORMULAS = {"f1": (np.full((2, 3), 255), "x ^ 2"), "f2": (np.full((1, 5), 51), "\\pi")}


def zipped(path, formulas, folder="2014/", images="", suffix=".bmp", captions=None):
    if captions is None:
        captions = "".join(f"{name}\t{label}\n" for name, (_, label) in formulas.items())
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr(folder + "caption.txt", captions)
        for name, (image, _) in formulas.items():
            _, content = cv2.imencode(suffix, image.astype(np.uint8))
            archive.writestr(folder + images + name + suffix, content.tobytes())
    return path


def config_of(path, *overrides, bttr=False, dictionary=None):
    if dictionary is None:
        dictionary = path.with_name("dictionary.txt")
        dictionary.write_text("x\n^\n2\n\\pi\n")
    settings = [f"dataset.data_dir={path}", "dataset.split=2014", "loader.num_workers=0", *overrides]
    if bttr:
        settings += ["loader.collate_fn=BTTRCollator", "dataset.transforms.3=BTTRLabelEncode"]
        settings += [f"dataset.transforms.4={keep('name', 'image', 'label')}"]
    for_both_modes = [f"{mode}.{setting}" for mode in ("Train", "Eval") for setting in settings]
    return load_config(
        ROOT / "configs" / "formula_zip.yml", [f"Global.character_dict_path={dictionary}", *for_both_modes]
    )


def test_cans_batch(tmp_path):
    ((images, mask, labels, label_mask),) = build_dataloader(
        config_of(zipped(tmp_path / "a.zip", TWO_FORMULAS)), "Eval"
    )
    assert np.allclose(images, [[[[0.2] * 5, [0] * 5]], [[[1, 1, 1, 0, 0]] * 2]])
    assert mask.tolist() == [[[[1] * 5, [0] * 5]], [[[1, 1, 1, 0, 0]] * 2]]
    assert (labels.tolist(), label_mask.tolist()) == ([[3, 0, 0], [0, 1, 2]], [[1, 0, 0], [1, 1, 1]])
    assert [field.numpy().dtype for field in (images, mask, labels)] == [np.float32, np.float32, np.int64]


def test_bttrs_batch(tmp_path):
    ((names, images, mask, labels),) = build_dataloader(
        config_of(zipped(tmp_path / "a.zip", TWO_FORMULAS), bttr=True), "Eval"
    )
    assert (names, images.shape, labels) == (["f2", "f1"], [2, 1, 2, 5], [[6], [3, 4, 5]])
    assert mask.numpy().dtype == bool
    assert mask.tolist() == [[[0] * 5, [1] * 5], [[0, 0, 0, 1, 1]] * 2]


@pytest.mark.parametrize("unpacked", [False, True])
@pytest.mark.parametrize(
    "layout",
    [
        {"folder": "data/2014/"},
        {"images": "img/", "suffix": ".png"},
        {"captions": "\ufeffname label\r\nf1  x   ^\t2 \r\n\r\nf2 \\pi"},
    ],
)
def test_layouts_as_people_keep_them(tmp_path, layout, unpacked):
    clean = digests(build_dataloader(config_of(zipped(tmp_path / "clean.zip", TWO_FORMULAS)), "Train"))
    path = zipped(tmp_path / "a.zip", TWO_FORMULAS, **layout)
    if unpacked:
        zipfile.ZipFile(path).extractall(tmp_path / "folder")
        path = tmp_path / "folder"
    assert digests(build_dataloader(config_of(path), "Train")) == clean


def test_damage_is_named(tmp_path, caplog):
    path = zipped(tmp_path / "a.zip", TWO_FORMULAS)
    with pytest.raises(DataError, match="Did you mean '2014'"):
        FormulaDataSet({"data_dir": path, "split": 2016})
    content = bytearray(path.read_bytes())
    content[zipfile.ZipFile(path).getinfo("2014/f1.bmp").header_offset + 200] ^= 255
    path.write_bytes(content)
    assert len(next(iter(build_dataloader(config_of(path, "loader.max_bad_ratio=1"), "Eval")))[0]) == 1
    assert "caption.txt:1: damaged zip member" in caplog.text
    assert "2014/f1.bmp" in caplog.text
    path.write_bytes(content[:-40])
    with pytest.raises(DataError, match=r"a\.zip is damaged"):
        build_dataloader(config_of(path), "Eval")


@pytest.fixture
def many(tmp_path):
    rng = np.random.default_rng(0)
    formulas = {f"f{n}": (np.full(rng.integers(5, 40, 2), n), "x 2") for n in range(60)}
    return zipped(
        tmp_path / "many.zip", formulas | {"big1": (np.ones((90, 90)), "x"), "long1": (np.ones((9, 9)), "x " * 201)}
    )


def test_train_leaves_out_and_reports_what_eval_keeps(many):
    config = config_of(many, "sampler.max_pixels=5000", bttr=True)
    training, evaluation = (build_dataloader(config, mode) for mode in ("Train", "Eval"))
    assert sorted(name for batch in training for name in batch[0]) == sorted(f"f{n}" for n in range(60))
    assert list(training.stats.left_out.values()) == [{"over the pixel budget": 1, "label too long": 1}]
    assert len({name for batch in evaluation for name in batch[0]}) == 62
    assert digests(evaluation) == digests(evaluation)


def test_budget_batches_are_new_each_epoch_alike_on_any_workers_and_resume(many):
    loader = build_dataloader(config_of(many, "sampler.max_pixels=5000", "loader.num_workers=2", bttr=True), "Train")
    run = [(digest(batch), frozenset(batch[0]), loader.state_dict()) for _ in range(2) for batch in loader]
    assert len({names for _, names, _ in run}) > 1.3 * len(loader)
    for done, (_, _, state) in enumerate(run[: len(loader) - 1], 1):
        resumed = build_dataloader(config_of(many, "sampler.max_pixels=5000", bttr=True), "Train")
        resumed.set_state_dict(state)
        assert digests(resumed, 2) == [batch for batch, _, _ in run[done:]]


@pytest.mark.parametrize("sampler", [[], ["sampler="]])
def test_cans_padded_area_is_met_without_dropping(tmp_path, sampler):
    formulas = {f"f{n}": (np.ones((20, 1500) if n % 2 else (1500, 20)), "x") for n in range(12)}
    shapes = [
        batch[0].shape for batch in build_dataloader(config_of(zipped(tmp_path / "a.zip", formulas), *sampler), "Train")
    ]
    assert sum(shape[0] for shape in shapes) == 12
    assert all(shape[2] * shape[3] == 30_000 for shape in shapes)


def test_a_substitute_fits_the_budget(many, tmp_path):
    zipfile.ZipFile(many).extractall(tmp_path / "folder")
    for number in range(8):
        (tmp_path / "folder" / "2014" / f"f{number}.bmp").unlink()
    loader = build_dataloader(config_of(tmp_path / "folder", "sampler.max_pixels=5000"), "Train")
    for _, mask, _, _ in (batch for _ in range(10) for batch in loader):
        assert mask.sum([1, 2, 3]).max() * len(mask) <= 5000
    assert loader.stats.delivered == 600


def test_datasets_of_a_mix_take_turns_under_a_budget(many, tmp_path):
    other = zipped(tmp_path / "other.zip", {f"g{n}": (np.ones((10, 10)), "x") for n in range(64)})
    config = config_of(many, "sampler.max_pixels=5000", bttr=True)
    section = config["Train"]["dataset"]
    datasets = [section | {"batch_ratio": 3}, section | {"data_dir": other, "batch_ratio": 1}]
    config["Train"]["dataset"] = {"name": "BalancedDataSet", "datasets": datasets, "steps_per_epoch": 300}
    counts = Counter(name[0] for batch in build_dataloader(config, "Train") for name in batch[0])
    assert counts["f"] / counts["g"] == pytest.approx(3, rel=0.05)


@given(st.lists(st.tuples(st.integers(1, 50), st.integers(1, 50)), min_size=4), st.integers(1, 9), st.integers(1, 4))
def test_any_budget_plan_is_within_its_limits_and_even_across_ranks(sizes, batch_size, ranks):
    sizes = np.array(sizes, np.int64)
    by_area = np.argsort(sizes.prod(axis=1))
    plans = [
        GroupedPlan(
            [Pool([len(sizes)])],
            Schedule([Scale(batch_size)]),
            PlanSettings(1, rank=rank, world_size=ranks),
            [{1: WithinBudget(by_area, sizes, batch_size, (3000, 2500), 8, ranks)}],
        )
        for rank in range(ranks)
    ]
    assert len({plan.steps for plan in plans}) == 1
    for epoch in range(2):
        draws = [plan.draw(epoch, step) for plan in plans for step in range(plan.steps)]
        batches = [draw.parts[0].indices for draw in draws]
        assert {index for batch in batches for index in batch} == set(range(len(sizes)))
        assert sum(map(len, batches)) == len(sizes) + sum(draw.repeated for draw in draws)
        for batch in batches:
            largest_area = sizes[batch].prod(axis=1).max()
            assert len(batch) <= batch_size
            assert largest_area * len(batch) <= 3000


def test_all_of_crohme_2014(corpus):
    folder = corpus / "crohme_2014"
    config = config_of(folder / "data.zip", "loader.num_workers=2", bttr=True, dictionary=folder / "dictionary.txt")
    loader = build_dataloader(config, "Eval")
    archive = zipfile.ZipFile(folder / "data.zip")
    captions = dict(line.split("\t") for line in archive.read("2014/caption.txt").decode().splitlines())
    for name, image, mask, label in (sample for batch in loader for sample in zip(*batch, strict=True)):
        pixels = cv2.imdecode(np.frombuffer(archive.read(f"2014/{name}.bmp"), np.uint8), cv2.IMREAD_GRAYSCALE)
        assert np.allclose(image.numpy()[0][~mask.numpy()], pixels.ravel() / 255)
        assert loader.dataset.ops[3].decode(label) == captions.pop(name).strip()
    assert loader.stats.delivered == 329
    assert not captions
