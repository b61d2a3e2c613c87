"""Table structure: HTML tokens, and a box for each cell."""

from collections.abc import Sequence
from typing import Any, ClassVar, Literal

import cv2
import numpy as np
from pydantic import PositiveInt

from ppdata.base.context import Context
from ppdata.base.errors import BadSample, ConfigError
from ppdata.base.options import options
from ppdata.base.registry import register_operator
from ppdata.base.samples import Sample
from ppdata.examples.paths import ConfigPath
from ppdata.imaug.base import DECODED, Operator, image_of
from ppdata.imaug.common.encoder import Encoder, too_long
from ppdata.imaug.common.output import levels_for
from ppdata.pixels.lazy.arrays import NormalizedImage
from ppdata.pixels.lazy.warped import WarpedImage
from ppdata.text.dictionary import Charset, read_dictionary
from ppdata.text.vocabulary import Layout

_PLAIN_CELL = "<td></td>"
_CELL_STARTS = frozenset({"<td>", "<td", _PLAIN_CELL})
# TableMaster has a token for each content that an empty cell may have, numbered in this order.
_EMPTY_CONTENTS = [
    *("", " ", "<b> </b>", "\u2028\u2028", "<sup> </sup>", "<b></b>", "<i> </i>", "<b><i></i></b>"),
    *("<b><i> </i></b>", "<i></i>", "<b> \u2028 \u2028 </b>"),
]
_EMPTY_TOKENS = {content: f"<eb{at or ''}></eb{at or ''}>" for at, content in enumerate(_EMPTY_CONTENTS)}
_UNCHANGED = levels_for(1, [0] * 3, [1] * 3)


@register_operator.add_built_in
@options
class TableLabelEncode(Encoder):
    """Encode `structure` between 0 and the last index, with `bboxes` and `bbox_masks` at each cell's token."""

    needs = ("structure", "cells")
    makes = ("length", "bboxes", "bbox_masks")
    layout: ClassVar[Layout] = Layout(("sos",), ("eos",), pad="sos", start="sos", end="eos", extra=2)

    max_text_length: PositiveInt
    character_dict_path: ConfigPath
    replace_empty_cell_token: bool = False
    merge_no_span_structure: bool = False
    learn_empty_box: bool = False
    loc_reg_num: PositiveInt = 4

    def __post_init__(self) -> None:
        entries = read_dictionary(self.character_dict_path, self.encoding)
        if self.merge_no_span_structure:
            entries = [entry for entry in entries if entry != "<td>"] + [_PLAIN_CELL] * (_PLAIN_CELL not in entries)
        self._use(Charset(entries), self.max_text_length)
        self._has_box = np.isin(self.character, [*_CELL_STARTS, _EMPTY_TOKENS[""]])

    def apply(self, data: Sample, context: Context) -> Sample:
        try:
            indices = self._look_up(self._tokens(data["structure"], data["cells"]), context)
            data["structure"] = row = self.vocabulary.row(indices)
            boxes, masks = np.zeros((len(row), self.loc_reg_num), np.float32), np.zeros((len(row), 1), np.float32)
            places = np.flatnonzero(self._has_box[row])
            cells = [data["cells"][at] for at in range(len(places))]
            if filled := [at for at, cell in enumerate(cells) if "bbox" in cell and cell["tokens"]]:
                given = np.array([cells[at]["bbox"] for at in filled], np.float32).reshape(len(filled), -1)
                if given.shape[1] != self.loc_reg_num:
                    fix = f"Set loc_reg_num, which is {self.loc_reg_num}, and box_format."
                    raise BadSample("malformed table", f"its boxes have {given.shape[1]} numbers", fix)
                boxes[places[filled]] = given
            masks[places if self.learn_empty_box else places[filled]] = 1
        except (LookupError, TypeError, ValueError) as error:
            fix = "Give each <td> an entry in `cells`, with its tokens and its bbox."
            raise BadSample("malformed table", f"{type(error).__name__}: {error}", fix) from None
        data.update(length=len(indices), bboxes=boxes, bbox_masks=masks)
        return data

    def _tokens(self, structure: list[str], cells: list[Any]) -> list[str]:
        tokens, cell, remaining = [], 0, iter(structure)
        for token in remaining:
            if token == "<td>" and self.merge_no_span_structure:
                token = _PLAIN_CELL
                next(remaining, None)
            if token in _CELL_STARTS:
                if self.replace_empty_cell_token and "bbox" not in cells[cell]:
                    token = _EMPTY_TOKENS["".join(cells[cell]["tokens"])]
                cell += 1
            elif "span" in token and token[0] != " ":
                token = f" {token}"
            if token:
                tokens.append(token)
        return tokens

    def _check_length(self, label: str | Sequence[str], length: int, encoded_length: int) -> None:
        if length > self.max_text_length or encoded_length > self.vocabulary.capacity:
            raise too_long("".join(label), length + self.layout.reserved, self.max_text_length)


@register_operator.add_built_in
class TableMasterLabelEncode(TableLabelEncode):
    """As `TableLabelEncode`, but the last three indices start, end and pad."""

    layout = Layout((), ("<UKN>", "<SOS>", "<EOS>", "<PAD>"), pad="<PAD>", start="<SOS>", end="<EOS>", reserved=2)


@register_operator.add_built_in
@options
class TableBoxEncode(Operator):
    """Divide `bboxes` by the image's size. From xyxy, xywh is the center and the size."""

    needs = (DECODED, "bboxes")

    in_box_format: Literal["xyxy", "xywh", "xyxyxyxy"] = "xyxy"
    out_box_format: Literal["xyxy", "xywh", "xyxyxyxy"] = "xyxy"

    def __post_init__(self) -> None:
        if self.in_box_format != self.out_box_format and (self.in_box_format, self.out_box_format) != ("xyxy", "xywh"):
            raise ValueError("the formats must be equal, or from xyxy to xywh.")

    def apply(self, data: Sample, context: Context) -> Sample:
        boxes = data["bboxes"]
        if self.in_box_format != self.out_box_format:
            boxes = np.hstack([(boxes[:, :2] + boxes[:, 2:]) / 2, boxes[:, 2:] - boxes[:, :2]])
        data["bboxes"] = boxes / np.array(data["image"].shape[1::-1] * (boxes.shape[1] // 2), boxes.dtype)
        return data


@register_operator.add_built_in
@options
class ResizeTableImage(Operator):
    """Scale the long side to `max_len`. `shape` is the old height and width, and the ratio twice."""

    needs = (DECODED,)
    makes = ("shape", "src_img", "max_len")

    max_len: PositiveInt
    resize_bboxes: bool = False
    infer_mode: bool = False

    def apply(self, data: Sample, context: Context) -> Sample:
        image = image_of(data)
        height, width = image.shape[:2]
        ratio = self.max_len / max(height, width)
        if self.resize_bboxes and not self.infer_mode:
            data["bboxes"] = data["bboxes"] * ratio
        data["image"] = WarpedImage(image).resized(max(1, int(width * ratio)), max(1, int(height * ratio)))
        data.update(src_img=image, shape=np.array([height, width, ratio, ratio]), max_len=self.max_len)
        return data


@register_operator.add_built_in
@options
class PaddingTableImage(Operator):
    """Pad with zeros to `size` (height, width), as float32, and append that size to `shape`."""

    needs = (DECODED, "shape")

    size: tuple[PositiveInt, PositiveInt]

    def apply(self, data: Sample, context: Context) -> Sample:
        image, (height, width) = data["image"], self.size
        below, right = height - image.shape[0], width - image.shape[1]
        if min(below, right) < 0:
            raise ConfigError(
                f"PaddingTableImage: size is {self.size}, but the image is {image.shape}. Resize it first."
            )
        if isinstance(image, NormalizedImage) and image.is_plain_hwc:
            data["image"] = image.padded(self.size)
        else:
            padded = cv2.copyMakeBorder(image_of(data), 0, below, 0, right, cv2.BORDER_CONSTANT)
            data["image"] = NormalizedImage(padded, _UNCHANGED, channels_first=False)
        data["shape"] = np.append(data["shape"], self.size)
        return data
