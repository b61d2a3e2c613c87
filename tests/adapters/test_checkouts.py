"""Checkouts with changes. Each test edits a copy of PaddleOCR, and runs it in PaddleOCR's Python environment."""

import json
import os
import re
import shutil
import subprocess
import sys
from types import SimpleNamespace

import pytest

from benchmarks import peers
from ppdata import build_dataloader
from ppdata.adapters.paddleocr import label_counts
from tests import text_shapes
from tests.detector_chains import KEYS, STEPS, pgnet_settings
from tests.helpers import DECODE, RESIZE, ROOT, augmented_config, config_for, digests, keep, labels_of

SCRIPT = """
import json, logging, sys
from {module} import build_dataloader, set_signal_handlers
{patch}
set_signal_handlers()
logger = logging.getLogger("checkout")
logger.addHandler(logging.StreamHandler(sys.stdout))
logger.setLevel(logging.INFO)
logger.propagate = False

def first_values(field):
    if isinstance(field, list):
        return field
    return field.numpy().reshape(len(field), -1)[:, :4].tolist()

for config in json.load(open("configs.json")):
    loader = build_dataloader(config, config.get("mode", "Train"), None, logger)
    batches = [batch for _, batch in zip(range(config.get("count", 99)), loader)]
    values = [[first_values(field) for field in batch] for batch in batches]
    print("RESULT", json.dumps([type(loader).__module__, values]))
"""
CHAIN = [DECODE, {"RecAug": None}, {"CTCLabelEncode": None}, RESIZE, keep("image", "label")]


def run_python(folder, *arguments, python=peers.PYTHON):
    # The child gets a session of its own, because PaddleOCR's signal handler kills its whole process group.
    return subprocess.run(
        [python, *arguments],
        cwd=folder,
        env=os.environ | {"PYTHONPATH": str(ROOT), "no_proxy": "127.0.0.1"},
        text=True,
        capture_output=True,
        start_new_session=True,
        timeout=300,
    )


class EditableCheckout:
    """A copy of PaddleOCR's code that a test may change, and then run a script in."""

    def __init__(self, folder, paddleocr):
        self.folder = folder
        for part in ("ppocr", "tools"):
            shutil.copytree(paddleocr / part, folder / part, ignore=shutil.ignore_patterns("__pycache__", "frost_img"))

    def replace(self, file, old, new):
        path = self.folder / "ppocr" / "data" / file
        text = path.read_text("utf-8")
        assert old in text
        path.write_text(text.replace(old, new, 1), "utf-8")

    def append(self, file, code):
        path = self.folder / "ppocr" / "data" / file
        path.write_text(path.read_text("utf-8") + code, "utf-8")

    def run(self, *configs, module="ppocr.data", patch="", launcher=()):
        """Return the batches of each config. A config's `count` limits them, and its `mode` is Train by default."""
        (self.folder / "script.py").write_text(SCRIPT.format(module=module, patch=patch))
        (self.folder / "configs.json").write_text(json.dumps(configs))
        arguments = [*launcher, "script.py"]
        if module == "ppocr.data":
            arguments = ["-m", "ppdata", "run", *arguments]
        done = run_python(self.folder, *arguments)
        assert done.returncode == 0, done.stdout[-3000:] + done.stderr[-3000:]
        self.output = done.stdout
        lines = done.stdout.splitlines()
        self.from_checkout = " ".join(line for line in lines if "from the checkout" in line)
        results = [json.loads(line.removeprefix("RESULT")) for line in lines if line.startswith("RESULT")]
        self.loader_modules = [module for module, _ in results]
        return [batches for _, batches in results]


@pytest.fixture
def checkout(tmp_path, paddleocr):
    return EditableCheckout(tmp_path / "checkout", paddleocr)


def config_with(words, transforms=CHAIN, dataset=None, **keys):
    section = words.section(transforms=transforms, **(dataset or {}))
    return config_for(section, shuffle=False, drop_last=False, **keys)


def test_an_unedited_checkout_runs_natively_on_each_rank(checkout, words):
    checkout.replace(
        "imaug/label_ops.py", "class CTCLabelEncode(", "# Comments and layout are no change.\n\nclass  CTCLabelEncode("
    )
    checkout.run(
        config_with(words), launcher=["-m", "paddle.distributed.launch", "--nproc_per_node", "2", "--host", "127.0.0.1"]
    )
    assert "natively: SimpleDataSet, DecodeImage, RecAug, CTCLabelEncode, RecResizeImg, KeepKeys" in checkout.output
    assert "natively" in (checkout.folder / "log" / "workerlog.1").read_text()
    assert not checkout.from_checkout and checkout.loader_modules == ["ppdata.adapters.paddle"]


@pytest.mark.parametrize("module", ["ppocr.data", "ppdata"])
def test_a_changed_encoder_a_changed_augmenter_and_a_new_operator(checkout, words, module):
    checkout.append("imaug/label_ops.py", "\nCTCLabelEncode.encode = lambda self, text: [7, 7]\n")
    checkout.replace("imaug/rec_img_aug.py", "def hsv_aug(img):", "def hsv_aug(img):\n    return img * 0")
    new = "\nimport random\nclass Coin:\n    def __init__(self, **kwargs): pass\n"
    checkout.append(
        "imaug/__init__.py", new + "    def __call__(self, data): return {**data, 'coin': random.random()}\n"
    )
    augment = {"RecAug": {"hsv_aug_prob": 1, "reverse_prob": 0, "noise_prob": 0}}
    chain = [DECODE, augment, {"CTCLabelEncode": None}, {"Coin": None}, RESIZE, keep("image", "label", "coin")]
    overridden = config_with(words, chain, global_config={"native_operators": ["CTCLabelEncode"]})
    with_workers = config_with(words, chain, num_workers=2)
    if module == "ppocr.data":  # under `ppdata run`
        with_workers = config_with(words, chain, num_workers=1, start_method="spawn")
    alone, parallel, native = checkout.run(config_with(words, chain), with_workers, overridden, module=module)
    images, labels, coins = alone[0]
    assert images == [[-1] * 4] * 8
    assert labels == [[7, 7, 0, 0]] * 8
    assert len({coin for (coin,) in coins}) == 8
    assert alone == parallel
    _, native_labels, _ = native[0]
    assert native_labels[0] == [33, 1, 0, 0]
    assert "natively: SimpleDataSet, DecodeImage, RecResizeImg, KeepKeys" in checkout.output


def test_a_changed_encode_gives_what_the_checkouts_own_call_gives(checkout, words):
    checkout.replace("imaug/label_ops.py", "text_list = []", "text_list = [1]")
    chains = [
        [DECODE, {"CTCLabelEncode": None}, RESIZE, keep("label", "length", "label_ace")],
        [DECODE, {"MultiLabelEncode": None}, RESIZE, keep("label_ctc", "length", "label_sar")],
    ]
    configs = [config_with(words, chain) for chain in chains]
    quick = checkout.run(*configs)
    assert quick[0][0][0][0] == [1, 33, 1, 0]

    checkout.replace("imaug/label_ops.py", "label[x] += 1", "label[x] = label[x] + 1")
    assert checkout.run(*configs) == quick

    checkout.replace("imaug/label_ops.py", "label[x] = label[x] + 1", "data['label'][0] = 9")
    for batches in checkout.run(*configs):
        labels, _, _ = batches[0]
        assert labels[0] == [9, 33, 1, 0]


def test_an_index_outside_the_dictionary_is_refused():
    encoder = SimpleNamespace(encode=lambda label: [1, 3], character=["blank", "a", "b"], max_text_len=5)
    with pytest.raises(IndexError, match="gave the index 3, but the dictionary has only 3 entries"):
        label_counts._encode_for_ctc(encoder, {"label": "a?"})


def test_the_released_encoders_can_be_made_quick(checkout):
    script = """
from pathlib import Path
from ppocr.data.imaug import CTCLabelEncode, MultiLabelEncode
from ppdata.adapters.paddleocr.label_counts import QUICKER_CALL, postpone_label_counts
single, multi = CTCLabelEncode(25), MultiLabelEncode(25)
for encoder in (single, multi):
    postpone_label_counts(encoder, Path.cwd())
for call in (getattr(single, QUICKER_CALL), multi.ctc_encode.__call__):
    print("COUNTS", type(call({"label": "a"})["label_ace"]).__name__)
"""
    done = run_python(checkout.folder, "-c", script)
    assert done.stdout.count("COUNTS Histogram") == 2, done.stderr


def test_changes_are_found_wherever_they_are(checkout, words):
    checkout.replace(
        "imaug/label_ops.py", "text.insert(0, 2)", "text.insert(0, 1)"
    )  # NRTR, which MultiLabelEncode names
    checkout.replace("imaug/iaa_augment.py", "self.scale_range = scale_range", "self.scale_range = (1, 1)")
    patch = "from ppocr.data import imaug; imaug.rec_img_aug.resize_norm_img = lambda *a, **k: (a[0][:1, :1], 1)"
    chains = [
        [DECODE, {"MultiLabelEncode": {"gtc_encode": "NRTRLabelEncode"}}, keep("label_gtc")],
        [DECODE, RESIZE, {"SARLabelEncode": None}, keep("image", "label")],
    ]
    only_built = config_with(
        words, [DECODE, {"IaaAugment": None}, {"ColorJitter": None}], global_config={"fork_operators": ["ColorJitter"]}
    )
    batches, _, _ = checkout.run(
        *(config_with(words, chain) for chain in chains), only_built | {"count": 0}, patch=patch
    )
    assert batches[0][0][0][0] == 1
    assert all(
        name in checkout.from_checkout for name in ("MultiLabelEncode", "RecResizeImg", "IaaAugment", "ColorJitter")
    )
    assert "SARLabelEncode" not in checkout.from_checkout and "DecodeImage" not in checkout.from_checkout


def test_a_changed_dataset_and_a_new_collator_run_inside_ppdatas_loader(checkout, words):
    checkout.append(
        "simple_dataset.py", "\nSimpleDataSet.__getitem__ = lambda self, row: [row, self.data_lines[row].decode()]\n"
    )
    collator = (
        "\nclass Mine:\n    def __call__(self, batch): return [paddle.to_tensor([len(batch)]), [s[1] for s in batch]]\n"
    )
    checkout.append("collate_fn.py", collator)
    config = config_with(words, dataset={"ratio_list": [0.5]}, collate_fn="Mine", num_workers=2)
    (batches,) = checkout.run(config)
    assert [size for size, _ in batches] == [[[8]], [[8]], [[4]]] and batches[0][1][0].startswith("img/")
    assert checkout.loader_modules == ["ppdata.adapters.paddle"] and "SimpleDataSet" in checkout.from_checkout


def test_a_changed_builder_keeps_the_checkouts_loader(checkout, words):
    checkout.replace("__init__.py", 'loader_config["batch_size_per_card"]', "5")
    native_config = config_with(words, global_config={"native_operators": ["build_dataloader"]}, num_workers=0)
    checkouts_batches, native_batches = checkout.run(config_with(words, num_workers=0), native_config)
    assert len(checkouts_batches[0][0]) == 5
    assert len(native_batches[0][0]) == 8
    assert "the checkout's own, slower loader" in checkout.output


def test_settings_that_ppdata_lacks_go_to_the_checkout(checkout, words):
    blur = {"IaaAugment": {"augmenter_args": [{"type": "GaussianBlur", "args": {}}]}}
    checkout.run(config_with(words, [DECODE, blur]) | {"count": 0})
    assert "IaaAugment (ppdata's operator refuses its settings" in checkout.from_checkout


def test_a_changed_operator_of_another_detector_runs_between_the_native_ones(checkout, tmp_path):
    changed_by_file = {
        "east_process.py": ["EASTProcessTrain"],
        "fce_aug.py": ["RandomCropPolyInstances"],
        "ct_process.py": ["RandomScale", "GroupRandomRotate"],
    }
    for file, names in changed_by_file.items():
        for name in names:
            checkout.append(f"imaug/{file}", f"\n{name}.is_changed = True\n")
    configs = []
    for name in ["east", "fce", "ct", "sast", "pgnet"]:
        section = text_shapes.write_pages(tmp_path / name, 4 if name == "east" else 14, is_flat=name == "ct")
        section["transforms"] = [DECODE, *STEPS[name], keep(*KEYS[name].split())]
        configs.append(config_for(section, global_config=pgnet_settings(tmp_path), batch_size_per_card=4))
    results = checkout.run(*configs)
    assert [len(batches[0]) for batches in results] == [4, 4, 7, 6, 9]
    from_checkout = re.findall(r"(\w+) \(it differs from every release\)", checkout.from_checkout)
    assert from_checkout == ["EASTProcessTrain", "RandomCropPolyInstances", "RandomScale", "GroupRandomRotate"]
    assert "ppdata has none" not in checkout.from_checkout


def test_the_2_x_way_of_a_new_loader_each_epoch(words):
    loaders = [build_dataloader(augmented_config(words, num_workers=1), "Train", "cpu", None, seed=n) for n in (1, 2)]
    running = build_dataloader(augmented_config(words), "Train", seed=1)
    assert [digests(loader) for loader in loaders] == [digests(running), digests(running)]


# The parts of a trainer before 3.7 that concern the loader. It builds a new one for each epoch.
OLD_PROGRAM = """
from ppocr.data import build_dataloader

def train(config, loader):
    for epoch in (1, 2, 3):
        if loader.dataset.need_reset:
            loader = build_dataloader(config, "Train", None, None, seed=epoch)
        labels = [label for batch in loader for label in batch[1]]
        yield type(loader).__module__, getattr(loader, "worker_pids", None), labels
"""
OLD_TRAIN = """
import json, sys
from {module} import build_dataloader
import tools.program as program

config = json.loads(sys.argv[1])
loader = build_dataloader(config, "Train", None, None, 1024)
print("RESULT", json.dumps(list(program.train(config, loader))))
"""


@pytest.mark.parametrize(("module", "launcher"), [("ppdata", []), ("ppocr.data", ["-m", "ppdata", "run", "-u"])])
def test_a_trainer_before_3_7_stays_on_ppdatas_loader_and_keeps_its_workers(checkout, words, module, launcher):
    (checkout.folder / "tools" / "program.py").write_text(OLD_PROGRAM)
    (checkout.folder / "train.py").write_text(OLD_TRAIN.format(module=module))
    config = config_for(words.section(), num_workers=2)
    with_stray_key = config_for(words.section(shuffle=True), num_workers=2)
    (checkout.folder / "twice.yml").write_text("Global:\n  seed: 1\n  seed: 2\n")
    done = run_python(checkout.folder, *launcher, "train.py", json.dumps(with_stray_key), "-c", "twice.yml")
    assert done.returncode == 0, done.stderr
    modules, workers, labels = zip(*json.loads(done.stdout.partition("RESULT")[2]), strict=True)
    assert all(name.startswith("ppdata.") for name in modules)
    assert len(workers[0]) == 2 and workers[0] == workers[1] == workers[2]
    assert list(labels) == [labels_of(build_dataloader(config, "Train", seed=epoch)) for epoch in (1, 2, 3)]
    assert "Train.dataset.shuffle: unknown key" in done.stderr and "twice.yml:3" in done.stderr


def test_a_setting_that_only_the_checkouts_operator_reads_goes_to_the_checkout(checkout, words):
    chain = [DECODE, {"ParseQRecAug": {"nothing_reads": 1}}, {"CTCLabelEncode": {"lower": True}}, keep("label")]
    checkout.run(config_with(words, chain) | {"count": 1})
    assert "ParseQRecAug.nothing_reads: unknown key" in checkout.output and "ParseQRecAug" not in checkout.from_checkout
    assert "CTCLabelEncode (ppdata's operator refuses its settings" in checkout.from_checkout


def test_without_a_checkouts_libraries_only_its_changes_need_them(checkout, words):
    checkout.replace("__init__.py", "import skimage", "import a_library_that_is_missing")
    checkout.replace("imaug/rec_img_aug.py", "import math", "import math\nfrom another.missing.one import thing")
    (checkout.folder / "config.yml").write_text(json.dumps(config_with(words)))
    unchanged = run_python(checkout.folder, "-m", "ppdata", "check", "-c", "config.yml", python=sys.executable)
    assert unchanged.returncode == 0, unchanged.stderr
    checkout.replace("imaug/rec_img_aug.py", "def hsv_aug(img):", "def hsv_aug(img):\n    return img * 0")
    changed = run_python(checkout.folder, "-m", "ppdata", "check", "-c", "config.yml", python=sys.executable)
    assert changed.returncode == 2 and "RecAug must run from the PaddleOCR checkout" in changed.stderr
    assert "a_library_that_is_missing" in changed.stderr


@pytest.mark.parametrize("options", [["-I"], ["-uE"], ["-W", "ignore", "-S"]])
def test_run_refuses_pythons_options_that_would_hide_ppdata(tmp_path, options):
    (tmp_path / "script.py").touch()
    done = run_python(tmp_path, "-m", "ppdata", "run", *options, "script.py", python=sys.executable)
    assert done.returncode == 2 and "would run on PaddleOCR's loader" in done.stderr


def test_a_changed_dataset_that_sorts_by_width_keeps_the_checkouts_loader(checkout, words):
    checkout.append("simple_dataset.py", "\nMultiScaleDataSet.my_flag = 1\n")
    words.write([f"{line}\t40\t24" for line in words.lines])
    sampler = {"name": "MultiScaleSampler", "scales": [[320, 32]], "first_bs": 8}
    chain = [DECODE, {"CTCLabelEncode": None}, keep("image", "label")]
    dataset = {"name": "MultiScaleDataSet", "ds_width": True}
    (batches,) = checkout.run(config_with(words, chain, dataset, sampler=sampler, num_workers=0))
    assert len(batches) == 5 and "slower loader because of MultiScaleDataSet" in checkout.output


def test_a_checkouts_operator_gets_float64_polygons_after_iaa_augment(checkout, words):
    new = "\nclass Size:\n    def __init__(self, **kwargs): pass\n"
    checkout.append("imaug/__init__.py", new + "    def __call__(self, data): return [data['polys'].itemsize]\n")
    words.write(['img/0.png\t[{"transcription": "a", "points": [[0, 0], [9, 0], [9, 9], [0, 9]]}]'])
    start = [DECODE, {"DetLabelEncode": None}]
    chains = [*start, {"Size": None}], [*start, {"IaaAugment": None}, {"Size": None}]
    plain, augmented = checkout.run(*(config_with(words, chain) for chain in chains))
    # Each result is one batch, with one field, one sample and one value.
    assert plain == [[[[4]]]]
    assert augmented == [[[[8]]]]


def test_the_checkout_is_not_asked_about_a_sampler_that_ppdata_runs(checkout):
    checkout.append("__init__.py", "\nclass Mine: pass\nclass PixelBudgetSampler: pass\nclass OnlyHere: pass\n")
    (checkout.folder / "plugin.py").write_text("import ppdata\n@ppdata.register_sampler\nclass Mine: pass\n")
    script = """
import logging, pathlib
from ppdata.adapters.paddleocr.checkout import Checkout

checkout = Checkout(pathlib.Path.cwd(), logging.getLogger())
for name in ("Mine", "PixelBudgetSampler", "MultiScaleSampler", "OnlyHere"):
    config = {"Global": {"plugins": ["plugin.py"]}, "Train": {"sampler": {"name": name}}}
    if checkout.sampler_to_use(config, "Train", (0, 1)):
        print("RESULT", name)
"""
    done = run_python(checkout.folder, "-c", script)
    assert done.returncode == 0, done.stderr
    assert [line for line in done.stdout.splitlines() if line.startswith("RESULT")] == ["RESULT OnlyHere"]


def test_a_changed_builder_refuses_a_registered_sampler(checkout, words):
    checkout.replace("__init__.py", 'loader_config["batch_size_per_card"]', "5")
    plugins = {"plugins": [str(ROOT / "docs" / "examples" / "balanced_labels.py")]}
    with pytest.raises(AssertionError, match="cannot use the registered sampler BalancedLabels"):
        checkout.run(config_with(words, sampler={"name": "BalancedLabels"}, global_config=plugins))
