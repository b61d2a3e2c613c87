"""The types of the data, from a source to a batch.

A source gives a `Record`. Operators change it as a `Sample`. `KeepKeys` turns that into `Fields`. The fields of many
samples are stacked into a `Batch`.
"""

from typing import Any, Protocol, TypeAlias, TypedDict, cast

import numpy as np


class Shaped(Protocol):
    """A NumPy array, or a lazy array whose values are not computed yet."""

    @property
    def shape(self) -> tuple[int, ...]: ...

    @property
    def dtype(self) -> np.dtype: ...


class _KeysFromTheSource(TypedDict, total=False):
    """The keys of a record whose types stay the same along the chain."""

    img_path: str
    filename: str  # the same as img_path; PaddleOCR's operators use both names
    name: str  # of a formula
    img_id: int  # of a page for PGNet
    prompt: str  # for PaddleOCR-VL; the label is the answer
    # Tables.
    file_name: str
    cells: list[dict[str, Any]]
    # Super-resolution. These are Pillow images.
    image_hr: Any
    image_lr: Any
    # Recipes.
    id: str
    ingrs: np.ndarray
    intrs: np.ndarray
    classes: int


class Record(_KeysFromTheSource, total=False):
    """One sample as a source reads it. Each format has only some of these keys."""

    image: bytes | np.ndarray  # the bytes of the image's file; a user's format may give decoded pixels
    label: str | list[str]  # a recipe has a list of ingredient names
    structure: list[str]  # a table's HTML tokens


_KeysThatAreKeywords = TypedDict("_KeysThatAreKeywords", {"class": int}, total=False)


class Sample(_KeysFromTheSource, _KeysThatAreKeywords, total=False):
    """One sample on its way through the operators. The keys are PaddleOCR's. A user's operator may add others."""

    # These three change their type along the chain.
    image: Any  # a file's bytes; after DecodeImage, a NumPy array or a lazy array
    label: Any  # text; after a label encoder, its indices
    structure: Any  # a table's HTML tokens; after a label encoder, their indices
    # For operators that are written for PaddleOCR.
    epoch: int
    ext_data: list["Sample"]
    # Recognition.
    length: np.ndarray | int
    valid_ratio: float  # the share of the image's width that is not padding
    label_ctc: np.ndarray
    label_gtc: np.ndarray
    label_sar: np.ndarray
    label_ace: Shaped
    cnt_label: np.ndarray
    label_id: int
    label_res: np.ndarray
    label_sub: np.ndarray
    length_res: np.ndarray
    length_sub: np.ndarray
    label_node: np.ndarray
    label_index: np.ndarray
    resized_shape: tuple[int, int, int]
    pad_shape: tuple[int, int, int]
    word_positons: np.ndarray  # PaddleOCR has both spellings
    word_positions: np.ndarray
    encoder_word_pos: Shaped
    gsrm_word_pos: Shaped
    gsrm_slf_attn_bias1: Shaped
    gsrm_slf_attn_bias2: Shaped
    # Detection.
    polys: np.ndarray  # float32, polygons x points x (x, y)
    texts: list[str]
    ignore_tags: np.ndarray
    shape: np.ndarray  # the size before a resize, and the resize's ratios
    threshold_map: Shaped
    threshold_mask: Shaped
    shrink_map: Shaped
    shrink_mask: Shaped
    gt_kernels: Shaped
    gt_text: Shaped
    mask: Shaped
    # EAST and SAST.
    score_map: Shaped
    geo_map: Shaped
    border_map: Shaped
    tvo_map: Shaped
    tco_map: Shaped
    training_mask: Shaped
    # FCENet.
    p3_maps: Shaped
    p4_maps: Shaped
    p5_maps: Shaped
    # DRRG.
    gt_text_mask: Shaped
    gt_center_region_mask: Shaped
    gt_mask: Shaped
    gt_top_height_map: Shaped
    gt_bot_height_map: Shaped
    gt_sin_map: Shaped
    gt_cos_map: Shaped
    gt_comp_attribs: Shaped
    # CT.
    scale_factor: tuple[float, float]
    gt_kernel: Shaped
    gt_instance: Shaped
    gt_kernel_instance: Shaped
    gt_distance: Shaped
    training_mask_distance: Shaped
    # PGNet.
    images: Shaped
    tcl_maps: Shaped
    tcl_label_maps: Shaped
    border_maps: Shaped
    direction_maps: Shaped
    training_masks: Shaped
    label_list: Shaped
    pos_list: Shaped
    pos_mask: Shaped
    # Tables.
    bboxes: np.ndarray
    bbox_masks: np.ndarray
    src_img: np.ndarray
    max_len: int
    # Formulas.
    src_image: Shaped
    attention_mask: np.ndarray
    # Super-resolution.
    img_hr: Shaped
    img_lr: Shaped
    input_tensor: np.ndarray
    # Photos and recipes.
    small_image: Shaped
    instructions: np.ndarray
    instruction_count: int
    ingredients: np.ndarray
    ingredient_count: int
    multi_hot: np.ndarray


# The values that `KeepKeys` keeps, in its order.
Fields: TypeAlias = list[Any]
# What a chain ends with. A user's dataset may also give a tuple or a single array, which we treat like `Fields`.
FinishedSample: TypeAlias = Sample | Fields
# Numbers are stacked into arrays. Texts stay in lists.
Batch: TypeAlias = np.ndarray | str | list["Batch"] | dict[str, "Batch"]


def with_any_key(sample: Sample) -> dict[str, Any]:
    """The same sample, typed for code that takes its keys from a config."""
    return cast("dict[str, Any]", sample)
