"""The labels of a table: its structure as HTML tokens, and a box for each cell."""

from collections.abc import Sequence
from dataclasses import field
from typing import Any, ClassVar, Literal

import numpy as np
from pydantic import PositiveInt

from ppdata.base.context import Context
from ppdata.base.errors import BadSample
from ppdata.base.options import options
from ppdata.base.registry import register_operator
from ppdata.base.samples import Sample
from ppdata.examples.paths import ConfigPath
from ppdata.imaug.base import DECODED, Operator
from ppdata.imaug.common.encoder import Encoder, too_long_error
from ppdata.text.dictionary import Charset, read_dictionary
from ppdata.text.vocabulary import Layout

# A cell as PubTabNet gives it. It has `tokens`, which are its content, and a `bbox` unless it is empty.
_Cell = dict[str, Any]

_PLAIN_CELL = "<td></td>"  # a cell that spans one row and one column
_CELL_STARTS = frozenset({"<td>", "<td", _PLAIN_CELL})
# TableMaster has a token for each content that an empty cell may have.
_TOKEN_OF_EMPTY_CELL = {
    "": "<eb></eb>",
    " ": "<eb1></eb1>",
    "<b> </b>": "<eb2></eb2>",
    "\u2028\u2028": "<eb3></eb3>",
    "<sup> </sup>": "<eb4></eb4>",
    "<b></b>": "<eb5></eb5>",
    "<i> </i>": "<eb6></eb6>",
    "<b><i></i></b>": "<eb7></eb7>",
    "<b><i> </i></b>": "<eb8></eb8>",
    "<i></i>": "<eb9></eb9>",
    "<b> \u2028 \u2028 </b>": "<eb10></eb10>",
}
_TOKENS_WITH_A_BOX = [*_CELL_STARTS, _TOKEN_OF_EMPTY_CELL[""]]


def check_cells_match_tags(structure: Sequence[str], cells: Sequence[_Cell]) -> None:
    """The cells belong to the `<td>` tags in their order. With other numbers, boxes would go to the wrong tags."""
    html = "".join(structure)
    opening_count = html.count("<td")
    closing_count = html.count("</td>")
    if opening_count != closing_count:
        detail = f"it has {opening_count} <td> tags, but {closing_count} </td> tags"
        raise BadSample("malformed table", detail, "Close each <td> with a </td>.")
    if opening_count != len(cells):
        fix = "Give each <td> one entry in `cells`. An empty cell needs one too, and a merged cell needs only one."
        raise BadSample("cells and tags disagree", f"it has {len(cells)} cells, but {opening_count} <td> tags", fix)


@register_operator.add_built_in
@options
class TableLabelEncode(Encoder):
    """Encode a table's HTML tokens, and put each cell's box at the position of the cell's token.

    Index 0 is the start token and also the padding, so the dictionary's first entry is 1. The last index is the end
    token. Each output has max_text_length + 2 rows. A table that has not one cell for each `<td>` makes a bad sample.

    Reads: structure (list of HTML tokens), cells (a dict for each cell, with its `tokens` and its `bbox`).
    Writes: structure (int64), length (the number of tokens, without start and end), bboxes (float32, rows x
        loc_reg_num), bbox_masks (float32, rows x 1; it is 1 where there is a box to learn).

    Settings:
        max_text_length: the longest structure, in tokens. A longer one makes a bad sample.
        character_dict_path: the dictionary, with an HTML token on each line.
        replace_empty_cell_token: whether a cell without a box gets one of TableMaster's tokens, such as `<eb></eb>`.
        merge_no_span_structure: whether `<td>` and `</td>` become the one token `<td></td>`, in the dictionary too.
        learn_empty_box: whether bbox_masks is also 1 for empty cells, whose boxes are all zeros.
        loc_reg_num: how many numbers a box has. It is 4 for two corners, and 8 for four corners.
    """

    needs = ("structure", "cells")
    makes = ("length", "bboxes", "bbox_masks")
    layout: ClassVar[Layout] = Layout(("sos",), ("eos",), pad="sos", start="sos", end="eos", extra_places=2)

    max_text_length: PositiveInt
    character_dict_path: ConfigPath = field()  # Without `field()`, it would inherit the default None.
    replace_empty_cell_token: bool = False
    merge_no_span_structure: bool = False
    learn_empty_box: bool = False
    loc_reg_num: PositiveInt = 4

    def __post_init__(self) -> None:
        entries = read_dictionary(self.character_dict_path, self.encoding)
        if self.merge_no_span_structure:
            entries = [entry for entry in entries if entry != "<td>"]
            if _PLAIN_CELL not in entries:
                entries.append(_PLAIN_CELL)
        self._set_dictionary(Charset(entries), self.max_text_length)
        self._index_has_box = np.isin(self.character, _TOKENS_WITH_A_BOX)

    def apply(self, sample: Sample, context: Context) -> Sample:
        try:
            check_cells_match_tags(sample["structure"], sample["cells"])
            tokens = self._dictionary_tokens(sample["structure"], sample["cells"])
            indices = self._look_up(tokens, context)
            row = self.vocabulary.row(indices)
            boxes, masks = self._boxes_and_masks(row, sample["cells"])
        except (LookupError, TypeError, ValueError, AttributeError) as error:
            fix = "Give each <td> an entry in `cells`, with its tokens and its bbox."
            raise BadSample("malformed table", f"{type(error).__name__}: {error}", fix) from None
        sample["structure"] = row
        sample["length"] = len(indices)
        sample["bboxes"] = boxes
        sample["bbox_masks"] = masks
        return sample

    def _dictionary_tokens(self, structure: list[str], cells: list[_Cell]) -> list[str]:
        """The structure's tokens, as the dictionary spells them."""
        tokens = []
        cell_number = 0
        remaining = iter(structure)
        for token in remaining:
            if token == "<td>" and self.merge_no_span_structure:
                token = _PLAIN_CELL
                next(remaining, None)  # This skips the `</td>`.
            if token in _CELL_STARTS:
                if self.replace_empty_cell_token and "bbox" not in cells[cell_number]:
                    content = "".join(cells[cell_number]["tokens"])
                    token = _TOKEN_OF_EMPTY_CELL[content]
                cell_number += 1
            elif "span" in token and not token.startswith(" "):
                token = f" {token}"  # In the dictionaries, an attribute such as colspan="2" starts with a space.
            if token:
                tokens.append(token)
        return tokens

    def _boxes_and_masks(self, row: np.ndarray, cells: list[_Cell]) -> tuple[np.ndarray, np.ndarray]:
        boxes = np.zeros((len(row), self.loc_reg_num), np.float32)
        masks = np.zeros((len(row), 1), np.float32)
        cell_positions = np.flatnonzero(self._index_has_box[row])
        filled_positions = []
        given_boxes = []
        for cell_number, position in enumerate(cell_positions.tolist()):
            cell = cells[cell_number]
            if "bbox" in cell and cell["tokens"]:
                filled_positions.append(position)
                given_boxes.append(cell["bbox"])
        if given_boxes:
            boxes[filled_positions] = self._as_box_array(given_boxes)
            masks[filled_positions] = 1
        if self.learn_empty_box:
            masks[cell_positions] = 1
        return boxes, masks

    def _as_box_array(self, given_boxes: list[object]) -> np.ndarray:
        boxes = np.array(given_boxes, np.float32).reshape(len(given_boxes), -1)
        if boxes.shape[1] != self.loc_reg_num:
            fix = f"Set loc_reg_num, which is {self.loc_reg_num}, and box_format."
            raise BadSample("malformed table", f"its boxes have {boxes.shape[1]} numbers", fix)
        return boxes

    def _check_length(self, label: str | Sequence[str], length: int, encoded_length: int) -> None:
        if length > self.max_text_length or encoded_length > self.vocabulary.capacity:
            raise too_long_error("".join(label), length + self.layout.reserved_places, self.max_text_length)


@register_operator.add_built_in
class TableMasterLabelEncode(TableLabelEncode):
    """Encode a table's HTML tokens for TableMaster, and put each cell's box at the position of the cell's token.

    The dictionary's first entry is index 0. After its entries come `<UKN>`, the start token, the end token and the
    padding. Each output has max_text_length rows.

    Reads: structure (list of HTML tokens), cells (a dict for each cell, with its `tokens` and its `bbox`).
    Writes: structure (int64), length (the number of tokens, without start and end), bboxes (float32, rows x
        loc_reg_num), bbox_masks (float32, rows x 1; it is 1 where there is a box to learn).

    Settings:
        max_text_length: the longest structure, in tokens, with its start and end. A longer one makes a bad sample.
    """

    layout = Layout(
        (), ("<UKN>", "<SOS>", "<EOS>", "<PAD>"), pad="<PAD>", start="<SOS>", end="<EOS>", reserved_places=2
    )


@register_operator.add_built_in
@options
class TableBoxEncode(Operator):
    """Divide the cells' boxes by the image's width and height, so that they range from 0 to 1.

    In an image that is 200 wide and 100 high, the box [20, 10, 60, 30] becomes [0.1, 0.1, 0.3, 0.3].
    With `out_box_format: xywh`, it becomes [0.2, 0.2, 0.2, 0.2].

    Reads: image (only its size), bboxes (in pixels).
    Writes: bboxes.

    Settings:
        in_box_format: `xyxy` is two corners, `xyxyxyxy` is four corners, and `xywh` is the center and the size.
        out_box_format: the same format as in_box_format. The only possible change is from `xyxy` to `xywh`.
    """

    needs = (DECODED, "bboxes")

    in_box_format: Literal["xyxy", "xywh", "xyxyxyxy"] = "xyxy"
    out_box_format: Literal["xyxy", "xywh", "xyxyxyxy"] = "xyxy"

    def __post_init__(self) -> None:
        self._converts_to_xywh = self.in_box_format == "xyxy" and self.out_box_format == "xywh"
        if self.in_box_format != self.out_box_format and not self._converts_to_xywh:
            raise ValueError(
                f"boxes cannot be converted from {self.in_box_format} to {self.out_box_format}. "
                "The formats must be equal, or go from xyxy to xywh."
            )

    def apply(self, sample: Sample, context: Context) -> Sample:
        boxes = sample["bboxes"]
        if self._converts_to_xywh:
            top_left = boxes[:, :2]
            bottom_right = boxes[:, 2:]
            boxes = np.hstack([(top_left + bottom_right) / 2, bottom_right - top_left])
        height, width = sample["image"].shape[:2]
        pair_count = boxes.shape[1] // 2
        sample["bboxes"] = boxes / np.array([width, height] * pair_count, boxes.dtype)
        return sample
