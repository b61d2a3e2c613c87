"""Pasting text from another page."""

from typing import ClassVar

import numpy as np
from pydantic import NonNegativeFloat

from ppdata.base.context import Context
from ppdata.base.errors import ConfigError
from ppdata.base.options import options
from ppdata.base.registry import register_operator
from ppdata.base.samples import Sample
from ppdata.imaug.base import DECODED, Operator, image_of, warped_of
from ppdata.imaug.det.pages import PAGE_KEYS, Bounds, as_polygons, training_polygons
from ppdata.pixels.kernels.polygons import are_doubtful, moved, upright, without_padding
from ppdata.pixels.lazy.warped import rotation, shift

_MAX_PASTED_POLYGONS = 30
_PLACES_TO_TRY = 50


@register_operator.add_built_in
@options
class CopyPaste(Operator):
    """Copy some text from another page of the dataset, and paste it at random places and angles.

    The other page is an extra sample. It goes through the dataset's first `ext_op_transform_idx` operators, which must
    include `DecodeImage` and `DetLabelEncode`. Its ignored polygons are never pasted. A polygon for which no place is
    found is left out. At the end, all polygons are clipped to the page.

    Reads: image (HxWxC), polys, texts, ignore_tags; and the same keys of one extra sample.
    Writes: image, polys, texts, ignore_tags.

    Settings:
        objects_paste_ratio: the share of the other page's polygons to paste. That is at least 1, and at most 30.
        limit_paste: whether text is pasted only where its bounding box touches that of no other text.
    """

    needs = (DECODED, *PAGE_KEYS)
    only_augments = True
    ext_data_num: ClassVar[int] = 1

    objects_paste_ratio: NonNegativeFloat = 0.2
    limit_paste: bool = True

    def apply(self, sample: Sample, context: Context) -> Sample:
        rng = context.rng
        polygons, is_ignored = training_polygons(sample, context)
        extra_sample = context.draw_extra_sample(rng)
        if extra_sample is None:
            return sample
        if "polys" not in extra_sample:
            raise ConfigError(
                "CopyPaste's extra samples have no polygons. "
                "Raise ext_op_transform_idx, so that they also go through DetLabelEncode."
            )
        source_image = image_of(extra_sample)
        source_polygons = as_polygons(extra_sample["polys"])
        is_unusable = np.asarray(extra_sample["ignore_tags"], bool) | are_doubtful(source_polygons)
        usable_indices = np.flatnonzero(~is_unusable).tolist()
        wanted_count = max(1, int(self.objects_paste_ratio * len(source_polygons)))
        count = min(wanted_count, _MAX_PASTED_POLYGONS, len(usable_indices))

        generator = np.random.Generator(np.random.SFC64(rng.getrandbits(64)))
        places_for_each = generator.random((count, _PLACES_TO_TRY, 2))
        chosen_indices = rng.sample(usable_indices, count)

        image = warped_of(sample)
        page_size = np.array([image.width, image.height], np.float32)
        bounds = Bounds(polygons)
        taken_boxes = np.stack([bounds.left, bounds.top, bounds.right, bounds.bottom], axis=1)
        pasted_polygons = []
        pasted_texts = []
        for index, places in zip(chosen_indices, places_for_each, strict=True):
            polygon = without_padding(source_polygons[index])
            straighten = upright(polygon)[0]
            turn = rotation(rng.randrange(360)) @ straighten
            outline = moved(polygon, turn)
            old_corner = outline.min(axis=0)
            size = outline.max(axis=0) - old_corner
            corner = self._find_corner(size, page_size, taken_boxes, places)
            if corner is None:
                continue
            movement = corner - old_corner
            outline += movement
            image = image.patched(source_image, shift(*movement) @ turn, outline)
            taken_boxes = np.vstack([taken_boxes, [*corner, *(corner + size)]])
            pasted_polygons.append(outline)
            pasted_texts.append(extra_sample["texts"][index])

        sample["image"] = image
        sample["polys"] = as_polygons([*polygons, *pasted_polygons]).clip(0, page_size)
        sample["texts"] = [*sample["texts"], *pasted_texts]
        sample["ignore_tags"] = np.append(is_ignored, np.zeros(len(pasted_polygons), bool))
        return sample

    def _find_corner(
        self, size: np.ndarray, page_size: np.ndarray, taken_boxes: np.ndarray, places: np.ndarray
    ) -> np.ndarray | None:
        """Return the top left corner for a box of this (width, height), or None if there is no place for it.

        Each row of `places` is an (x, y) to try, from 0 to 1. Each row of `taken_boxes` is (left, top, right, bottom).
        """
        room = page_size - np.ceil(size)
        if room.min() < 0:
            return None
        corners = np.floor(places * (room + 1))
        if not self.limit_paste:
            return corners[0]
        # These arrays have a row for each place to try, and a column for each taken box.
        lefts = corners[:, :1]
        tops = corners[:, 1:]
        taken_left, taken_top, taken_right, taken_bottom = taken_boxes.T
        overlaps_in_x = (taken_right >= lefts) & (taken_left <= lefts + size[0])
        overlaps_in_y = (taken_bottom >= tops) & (taken_top <= tops + size[1])
        is_blocked = (overlaps_in_x & overlaps_in_y).any(axis=1)
        first_free = is_blocked.argmin()
        return None if is_blocked[first_free] else corners[first_free]
