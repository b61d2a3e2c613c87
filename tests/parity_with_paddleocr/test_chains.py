"""Whole loaders beside PaddleOCR's, on generated data.

Together, these chains use every operator, dataset, sampler and collator that PaddleOCR's configs need from ppdata.
A chain without random steps must give the same values. One with random steps must give the same shapes and dtypes
here, and the other parity files compare its statistics.
"""

import copy
import string
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial

import numpy as np
import pytest

from benchmarks import peers
from benchmarks.paddleocr_data import is_native
from ppdata import build_dataloader, load_config
from ppdata.base.atomic_files import write_lines
from ppdata.base.registry import register_operator
from ppdata.imaug.effects.base import Effect
from tests import detector_chains, text_shapes
from tests import generated_data as data
from tests.helpers import DECODE, keep
from tests.parity import assert_same, skip_if_paddleocr_cannot_run

DICTIONARIES = peers.PADDLEOCR / "ppocr" / "utils" / "dict"
# PaddleOCR does not have these, so there is nothing to compare them with.
OUR_OWN_OPERATORS = {"BTTRLabelEncode", "CodeLabelEncode", "RecipeEncode", "ResizePhoto", "SmallCopy"}
OUR_OWN_OPERATORS |= {name for name, cls in register_operator.built_in.items() if issubclass(cls, Effect)}


@dataclass
class Chain:
    write_data: Callable
    steps: list
    keys: str
    """The fields of a batch, with spaces between them."""
    settings: dict = field(default_factory=dict)
    """Keys of `Global`."""
    dataset: dict = field(default_factory=dict)
    loader: dict = field(default_factory=dict)
    sampler: dict | None = None
    random_keys: str = ""
    """Fields that are random even outside training."""

    def config(self, folder, mode):
        transforms = [*self.steps, keep(*self.keys.split())]
        dataset = self.write_data(folder / "data") | {"transforms": transforms} | self.dataset
        loader = {"batch_size_per_card": 4, "shuffle": False, "drop_last": False, "num_workers": 2} | self.loader
        section = {"dataset": dataset, "loader": loader}
        if self.sampler:
            section["sampler"] = self.sampler
        # The capital letters from N on are absent, so that the encoders also meet unknown characters.
        entries = string.digits + string.ascii_lowercase + "ABCDEFGHIJKLM"
        if "SRLabelEncode" in str(self.steps):  # its dictionary gives each character's strokes, as digits
            entries = [f"{character} {ord(character)}" for character in string.digits + string.ascii_letters]
        write_lines(folder / "dictionary.txt", entries)
        settings = {"max_text_length": 20, "character_dict_path": str(folder / "dictionary.txt")} | self.settings
        return copy.deepcopy({"Global": settings, mode: section})


def step(name, **settings):
    return {name: settings or None}


def line_chain(encoder, resize, keys, write_data=data.write_words, **rest):
    return Chain(write_data, [DECODE, encoder, resize], f"image {keys}", **rest)


def augmented_line_chain(*augmenters):
    return Chain(data.write_words_lmdb, [DECODE, *augmenters, CTC, RESIZE], "image label length")


def multi_scale_chain(write_data, augmenters, dataset, fix_bs):
    scales = [[96, 32], [96, 48], [128, 64]]
    return Chain(
        write_data,
        [DECODE, *augmenters, step("MultiLabelEncode", gtc_encode="NRTRLabelEncode")],
        "image label_ctc label_gtc length valid_ratio",
        dataset={"name": "MultiScaleDataSet", **dataset},
        sampler={"name": "MultiScaleSampler", "scales": scales, "first_bs": 4, "fix_bs": fix_bs},
    )


def page_chain(steps, keys, **rest):
    return Chain(data.write_pages, [DECODE, step("DetLabelEncode"), *steps, NORMALIZE, TO_CHW], keys, **rest)


def detector_chain(name, point_count, steps=None, keys=None, settings=None, **rest):
    """Without `steps` and `keys`, this is the detector's chain for training."""
    # In evaluation, PaddleOCR's PGNet drops a page that has an ignored polygon.
    write_data = partial(text_shapes.write_pages, point_count=point_count, is_flat=name == "ct", has_ignored=not steps)
    if name == "pgnet":
        rest["dataset"] = {"name": "PGDataSet"}
    steps = steps or detector_chains.STEPS[name]
    return Chain(write_data, [DECODE, *steps], keys or detector_chains.KEYS[name], settings or {}, **rest)


def latex_ocr_chain(transform):
    limits = {"min_dimensions": [32, 32], "max_dimensions": [256, 64]}
    return Chain(
        data.write_formulas_by_size,
        [DECODE, step("MinMaxResize", **limits), step(transform), NORMALIZE, step("LatexImageFormat")],
        "image",
        settings={"rec_char_dict_path": str(DICTIONARIES / "latex_ocr_tokenizer.json"), "max_seq_len": 64},
        dataset={**limits, "batch_size_per_pair": 3, "keep_smaller_batches": True},
        loader={"collate_fn": "LaTeXOCRCollator", "batch_size_per_card": 1},
    )


def unimernet_chain(transform, image_format):
    encode = step("UniMERNetLabelEncode", rec_char_dict_path=str(DICTIONARIES / "unimernet_tokenizer"), max_seq_len=64)
    return Chain(
        data.write_formulas,
        [step("UniMERNetImgDecode", input_size=[72, 200]), step(transform), step(image_format), encode],
        "image label attention_mask",
        loader={"collate_fn": "UniMERNetCollator"},
    )


def table_chain(write_data, steps, dictionary, keys):
    settings = {"character_dict_path": str(DICTIONARIES / dictionary), "max_text_length": 60}
    return Chain(write_data, [DECODE, *steps, TO_CHW], f"image structure bboxes bbox_masks shape {keys}", settings)


CTC = step("CTCLabelEncode")
RESIZE = step("RecResizeImg", image_shape=[3, 32, 96])
NORMALIZE = step("NormalizeImage", scale="1./255.", mean=[0.4, 0.5, 0.6], std=[0.2, 0.25, 0.3], order="hwc")
TO_CHW = step("ToCHWImage")
ANGLES = {"label_list": ["0", "180"]}
RESIZE_ANGLE = step("ClsResizeImg", image_shape=[3, 24, 80])
RESIZE_PAIR = step("SRResize", imgH=24, imgW=96, down_sample_scale=2)
PAD_TABLE = step("PaddingTableImage", size=[128, 128])
DB_TARGETS = [step("MakeBorderMap"), step("MakeShrinkMap")]
DB_KEYS = "image threshold_map threshold_mask shrink_map shrink_mask"

FIXED_CHAINS = {
    "ct": detector_chain(
        "ct",
        14,
        [step("CTLabelEncode"), step("ScaleAlignedShort", short_size=96), NORMALIZE, step("Pad", size_div=64), TO_CHW],
        "image shape polys texts",
        loader={"batch_size_per_card": 1},
    ),
    "pgnet": detector_chain(
        "pgnet",
        14,
        [step("E2ELabelEncodeTest"), step("E2EResizeForTest", max_side_len=128, valid_set=""), NORMALIZE, TO_CHW],
        "image shape polys texts ignore_tags img_id",
        loader={"batch_size_per_card": 1},
    ),
    "ctc": line_chain(CTC, RESIZE, "label length valid_ratio label_ace"),
    "ctc_from_lmdb": line_chain(CTC, RESIZE, "label length", data.write_words_lmdb),
    "ctc_with_the_default_dictionary": line_chain(
        CTC, RESIZE, "label length", data.write_words_lmdb, settings={"character_dict_path": None}
    ),
    "two_heads": line_chain(step("MultiLabelEncode"), RESIZE, "label_ctc label_sar length valid_ratio"),
    "attention": line_chain(step("AttnLabelEncode"), RESIZE, "label length"),
    "nrtr": line_chain(
        step("NRTRLabelEncode"), step("GrayRecResizeImg", image_shape=[96, 32], resize_type="PIL"), "label length"
    ),
    "vitstr": line_chain(
        step("ViTSTRLabelEncode"),
        step("GrayRecResizeImg", image_shape=[64, 64], resize_type="PIL", inter_type="Image.BICUBIC", scale=False),
        "label length",
    ),
    "sar": line_chain(
        step("SARLabelEncode"), step("SARRecResizeImg", image_shape=[3, 32, 32, 128]), "label valid_ratio"
    ),
    "robust_scanner": line_chain(
        step("SARLabelEncode"),
        step("RobustScannerRecResizeImg", image_shape=[3, 32, 32, 128]),
        "label valid_ratio word_positons",
    ),
    "satrn": line_chain(
        step("SATRNLabelEncode"), step("SVTRRecResizeImg", image_shape=[3, 32, 96], padding=False), "label valid_ratio"
    ),
    "parseq": line_chain(step("ParseQLabelEncode"), step("SVTRRecResizeImg", image_shape=[3, 32, 96]), "label length"),
    "cppd": line_chain(step("CPPDLabelEncode"), RESIZE, "label label_node length"),
    "pren": line_chain(step("PRENLabelEncode"), step("PRENResizeImg", image_shape=[32, 96]), "label"),
    "spin": line_chain(
        step("SPINLabelEncode"), step("SPINRecResizeImg", image_shape=[96, 32], mean=[120], std=[60]), "label length"
    ),
    "abinet": line_chain(
        step("ABINetLabelEncode"), step("ABINetRecResizeImg", image_shape=[3, 32, 96]), "label length"
    ),
    "vision_lan": line_chain(
        step("VLLabelEncode"),
        step("VLRecResizeImg", image_shape=[3, 32, 96]),
        "label length label_res label_sub label_id",
        random_keys="label_res label_sub label_id",
    ),
    "srn": line_chain(
        step("SRNLabelEncode"),
        step("SRNRecResizeImg", image_shape=[1, 32, 128], num_heads=2),
        "label length encoder_word_pos gsrm_word_pos gsrm_slf_attn_bias1 gsrm_slf_attn_bias2",
    ),
    "rfl": line_chain(
        step("RFLLabelEncode"),
        step("RFLRecResizeImg", image_shape=[1, 32, 96], padding=False, interpolation=2),
        "label length cnt_label",
    ),
    "angles": line_chain(step("ClsLabelEncode"), RESIZE_ANGLE, "label", data.write_angles, settings=ANGLES),
    "rotations": Chain(
        data.write_words,
        [DECODE, step("SSLRotateResize", image_shape=[3, 24, 80])],
        "image label",
        loader={"collate_fn": "SSLRotateCollate"},
    ),
    "pages": page_chain(
        [step("DetResizeForTest", limit_side_len=160, limit_type="max")],
        "image shape polys ignore_tags",
        loader={"batch_size_per_card": 1},
    ),
    "pages_under_the_name_that_paddlex_uses": page_chain(
        [step("DetResizeForTest", image_shape=[96, 128])],
        "image shape polys ignore_tags",
        dataset={"name": "TextDetDataset"},
        loader={"batch_size_per_card": 1},
    ),
    "handwritten_formulas": Chain(
        data.write_formulas,
        [DECODE, NORMALIZE, step("GrayImageChannelFormat", inverse=True), step("CANLabelEncode", lower=False)],
        "image label",
        settings={"character_dict_path": str(DICTIONARIES / "latex_symbol_dict.txt")},
        loader={"collate_fn": "DyMaskCollator"},
    ),
    "latex_ocr": latex_ocr_chain("LatexTestTransform"),
    "unimernet": unimernet_chain("UniMERNetTestTransform", "UniMERNetImageFormat"),
    "formula_net": unimernet_chain("UniMERNetTestTransform", "LatexImageFormat"),
    "super_resolution": Chain(data.write_sharp_and_blurred_pairs, [RESIZE_PAIR], "img_lr img_hr label"),
    "super_resolution_with_strokes": Chain(
        data.write_sharp_and_blurred_pairs,
        [RESIZE_PAIR, step("SRLabelEncode")],
        "img_lr img_hr length input_tensor label",
        settings={"max_text_length": 50},
    ),
    "tables": table_chain(
        data.write_tables,
        [step("TableLabelEncode"), step("TableBoxEncode"), step("ResizeTableImage", max_len=128), NORMALIZE, PAD_TABLE],
        "table_structure_dict.txt",
        "length",
    ),
    "tables_with_corners": table_chain(
        data.write_tables_with_corners,
        [
            step("TableLabelEncode", merge_no_span_structure=True, loc_reg_num=8),
            step("TableBoxEncode", in_box_format="xyxyxyxy", out_box_format="xyxyxyxy"),
            step("ResizeTableImage", max_len=128),
            NORMALIZE,
            PAD_TABLE,
        ],
        "table_structure_dict_ch.txt",
        "length",
    ),
    "table_master": table_chain(
        data.write_tables,
        [
            step("TableMasterLabelEncode", merge_no_span_structure=True, replace_empty_cell_token=True),
            step("ResizeTableImage", max_len=128, resize_bboxes=True),
            PAD_TABLE,
            step("TableBoxEncode", in_box_format="xyxy", out_box_format="xywh"),
            NORMALIZE,
        ],
        "table_master_structure_dict.txt",
        "",
    ),
}

RANDOM_CHAINS = {
    "east": detector_chain("east", 4),
    **{name: detector_chain(name, 14) for name in ("sast", "fce", "drrg", "ct")},
    "pgnet": detector_chain("pgnet", 14, settings=detector_chains.PGNET_LIMITS),
    "joined_lines": augmented_line_chain(step("RecConAug", image_shape=[32, 320, 3]), step("RecAug")),
    "abinet": augmented_line_chain(step("ABINetRecAug")),
    "svtr": augmented_line_chain(step("SVTRRecAug")),
    "parseq": augmented_line_chain(step("ParseQRecAug")),
    "angles": Chain(
        data.write_angles,
        [DECODE, step("ClsLabelEncode"), step("BaseDataAugmentation"), step("RandAugment"), RESIZE_ANGLE],
        "image label",
        settings=ANGLES,
    ),
    "multi_scale": multi_scale_chain(data.write_words, [step("RecAug")], {}, fix_bs=False),
    "multi_scale_with_one_batch_size": multi_scale_chain(data.write_words, [step("RecAug")], {}, fix_bs=True),
    "db": page_chain(
        [step("CopyPaste"), step("IaaAugment"), step("EastRandomCropData", size=[128, 96]), *DB_TARGETS], DB_KEYS
    ),
    "db_with_perspective": page_chain(
        [
            step("ColorJitter", brightness=0.3),
            step("RandomPerspective", prob=0.8),
            step("RandomCrop", size=[128, 96]),
            *DB_TARGETS,
        ],
        DB_KEYS,
    ),
    "pse": page_chain(
        [
            step("MakePseGt", kernel_num=4, size=200),
            step(
                "RandomCropImgMask",
                size=[96, 96],
                main_key="gt_text",
                crop_keys=["image", "gt_text", "gt_kernels", "mask"],
            ),
        ],
        "image gt_text gt_kernels mask",
    ),
}

# Their collators pad the labels to the longest in the batch, so only the images have a known shape.
RANDOM_FORMULA_CHAINS = {
    "latex_ocr": latex_ocr_chain("LatexTrainTransform"),
    "unimernet": unimernet_chain("UniMERNetTrainTransform", "UniMERNetImageFormat"),
}


def run_both(oracle, config, mode, their_config=None):
    """All the batches of one epoch, from ppdata and from PaddleOCR."""
    skip_if_paddleocr_cannot_run(oracle, config[mode]["dataset"]["transforms"])
    with build_dataloader(config, mode) as loader:
        ours = [[np.array(field) for field in batch] for batch in loader]
        assert not loader.stats.left_out
    their_length, theirs = oracle("batches", their_config or config, mode, 100)
    assert len(ours) == their_length > 1
    return ours, theirs


def image_shape(batch):
    return tuple(batch[0].shape)


@pytest.mark.parametrize("name", FIXED_CHAINS)
def test_a_fixed_chain_gives_the_same_values(oracle, tmp_path, name):
    chain = FIXED_CHAINS[name]
    ours, theirs = run_both(oracle, chain.config(tmp_path, "Eval"), "Eval")
    random_places = [chain.keys.split().index(key) for key in chain.random_keys.split()]

    def fixed_fields(batch):
        return [values for place, values in enumerate(batch) if place not in random_places]

    for our_batch, their_batch in zip(ours, theirs, strict=True):
        assert_same(our_batch, their_batch, values=False)
        assert_same(fixed_fields(our_batch), fixed_fields(their_batch))


@pytest.mark.parametrize("name", RANDOM_CHAINS)
def test_a_random_chain_gives_the_same_shapes_and_dtypes(oracle, tmp_path, name):
    ours, theirs = run_both(oracle, RANDOM_CHAINS[name].config(tmp_path, "Train"), "Train")
    # The scales of a multi-scale plan come in a random order.
    for our_batch, their_batch in zip(sorted(ours, key=image_shape), sorted(theirs, key=image_shape), strict=True):
        assert_same(our_batch, their_batch, values=False)


@pytest.mark.parametrize("name", RANDOM_FORMULA_CHAINS)
def test_a_random_formula_chain_gives_the_same_image_shapes_and_dtypes(oracle, tmp_path, name):
    config = RANDOM_FORMULA_CHAINS[name].config(tmp_path / "ours", "Train")
    # PaddleOCR's own training steps for formulas need ImageMagick or an old albumentations.
    # They do not change a shape or a dtype, so it runs the chain without them.
    their_config = FIXED_CHAINS[name].config(tmp_path / "theirs", "Train")
    ours, theirs = run_both(oracle, config, "Train", their_config)
    for our_batch, their_batch in zip(sorted(ours, key=image_shape), sorted(theirs, key=image_shape), strict=True):
        assert image_shape(our_batch) == image_shape(their_batch)
        assert [values.dtype for values in our_batch] == [values.dtype for values in their_batch]


@pytest.mark.parametrize("ds_width", [False, True])
def test_multi_scale_gives_each_sample_the_same_values(oracle, tmp_path, ds_width):
    write_data = data.write_words_with_sizes if ds_width else data.write_words
    config = multi_scale_chain(write_data, [], {"ds_width": ds_width}, fix_bs=True).config(tmp_path, "Train")
    # With one scale, a sample's shape does not depend on the random order of the scales.
    config["Train"]["sampler"]["scales"] = [[96, 32]]

    def samples_by_label(batches):
        return {tuple(sample[1].tolist()): sample for batch in batches for sample in zip(*batch, strict=True)}

    our_batches, their_batches = run_both(oracle, config, "Train")
    ours, theirs = samples_by_label(our_batches), samples_by_label(their_batches)
    assert ours.keys() == theirs.keys()
    for label in ours:
        assert_same(ours[label], theirs[label])


def names_in(section):
    """The names of the dataset, the sampler, the collator and the operators."""
    names = {section["dataset"]["name"], section.get("sampler", {}).get("name"), section["loader"].get("collate_fn")}
    for transform in section["dataset"]["transforms"]:
        names.update(transform)
    return names - {None}


@pytest.fixture(scope="module")
def compared_names(tmp_path_factory):
    names = set()
    for chain in [*FIXED_CHAINS.values(), *RANDOM_CHAINS.values(), *RANDOM_FORMULA_CHAINS.values()]:
        names |= names_in(chain.config(tmp_path_factory.mktemp("chain"), "Train")["Train"])
    return names


def test_the_chains_use_every_operator_that_paddleocr_has_too(compared_names):
    assert set(register_operator.built_in) - compared_names == OUR_OWN_OPERATORS


def test_the_chains_use_every_name_in_paddleocrs_native_configs(compared_names, paddleocr_configs):
    needed_names = set()
    for path in paddleocr_configs.rglob("*.y*ml"):
        config = load_config(path)
        if is_native(config):
            needed_names |= names_in(config["Train"]) | names_in(config["Eval"])
    assert needed_names
    assert needed_names - compared_names == set()
