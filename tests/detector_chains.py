"""The steps of the other detectors' configs, between decoding and `KeepKeys`, with the fields that they give."""

import string

from ppdata.base.atomic_files import write_lines
from ppdata.base.context import Context
from ppdata.imaug.chain import run_operators
from ppdata.pixels.lazy.arrays import compute_all

NORMALIZE = [{"NormalizeImage": {"order": "hwc"}}, {"ToCHWImage": None}]
ENCODE = {"DetLabelEncode": None}
INSTANCE_AUGMENTATION = [
    {"RandomScaling": {"size": 320}},
    {"RandomCropFlip": {"crop_ratio": 0.5}},
    {"RandomCropPolyInstances": {"crop_ratio": 0.8, "min_side_ratio": 0.3}},
    {"RandomRotatePolyInstances": {"rotate_ratio": 0.5, "max_angle": 30}},
    {"SquareResizePad": {"target_size": 320, "pad_ratio": 0.6}},
    {"IaaAugment": {"augmenter_args": [{"type": "Fliplr", "args": {"p": 0.5}}]}},
]
STEPS = {
    "east": [ENCODE, {"EASTProcessTrain": {"image_shape": [256, 256]}}],
    "sast": [ENCODE, {"SASTProcessTrain": {"image_shape": [256, 256], "min_text_size": 4}}],
    "fce": [ENCODE, *INSTANCE_AUGMENTATION, {"FCENetTargets": None}, *NORMALIZE],
    "drrg": [ENCODE, *INSTANCE_AUGMENTATION, {"DRRGTargets": None}, *NORMALIZE],
    "ct": [
        {"CTLabelEncode": None},
        {"RandomScale": {"short_size": 256}},
        {"MakeShrink": None},
        {"GroupRandomHorizontalFlip": None},
        {"GroupRandomRotate": None},
        {"GroupRandomCropPadding": {"target_size": [256, 256]}},
        {"MakeCentripetalShift": None},
        {"ColorJitter": {"brightness": 0.125, "saturation": 0.5}},
        {"ToCHWImage": None},
        {"NormalizeImage": None},
    ],
    "pgnet": [{"E2ELabelEncodeTrain": None}, {"PGProcessTrain": {"point_gather_mode": "align"}}],
}
KEYS = {
    "east": "image score_map geo_map training_mask",
    "sast": "image score_map border_map training_mask tvo_map tco_map",
    "fce": "image p3_maps p4_maps p5_maps",
    "drrg": "image gt_text_mask gt_center_region_mask gt_mask gt_top_height_map gt_bot_height_map gt_sin_map "
    "gt_cos_map gt_comp_attribs",
    "ct": "image gt_kernel training_mask gt_instance gt_kernel_instance training_mask_distance gt_distance",
    "pgnet": "images tcl_maps tcl_label_maps border_maps direction_maps training_masks label_list pos_list pos_mask",
}
PGNET_LIMITS = {"max_text_length": 20, "max_text_nums": 30, "tcl_len": 64}


def pgnet_settings(folder):
    """The keys of `Global` that PGNet needs. The other detectors ignore them."""
    write_lines(folder / "characters.txt", string.digits + string.ascii_lowercase)
    return PGNET_LIMITS | {"character_dict_path": str(folder / "characters.txt")}


def as_in_a_loader(operators, sample):
    """Unlike `transform`, this computes nothing between two operators."""
    return compute_all(run_operators(operators, dict(sample), Context()))
