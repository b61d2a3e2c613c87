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

_MAX_PASTED = 30
_TRIES = 50


@register_operator.add_built_in
@options
class CopyPaste(Operator):
    """Paste a share of a partner's polygons, turned at random. With `limit_paste`, only where there is no text."""

    needs = (DECODED, *PAGE_KEYS)
    only_augments = True
    ext_data_num: ClassVar[int] = 1

    objects_paste_ratio: NonNegativeFloat = 0.2
    limit_paste: bool = True

    def apply(self, data: Sample, context: Context) -> Sample:
        rng = context.rng
        polygons, ignored = training_polygons(data, context)
        if (partner := context.draw_extra_sample(rng)) is None:
            return data
        if "polys" not in partner:
            raise ConfigError("CopyPaste's partners have no polygons. Raise ext_op_transform_idx past DetLabelEncode.")
        theirs = as_polygons(partner["polys"])
        usable = np.flatnonzero(~(np.asarray(partner["ignore_tags"], bool) | are_doubtful(theirs))).tolist()
        count = min(max(1, int(self.objects_paste_ratio * len(theirs))), _MAX_PASTED, len(usable))
        image, source = warped_of(data), image_of(partner)
        page = np.array([image.width, image.height], np.float32)
        bounds = Bounds(polygons)
        taken = np.stack([bounds.left, bounds.top, bounds.right, bounds.bottom], axis=1)
        places = np.random.Generator(np.random.SFC64(rng.getrandbits(64))).random((count, _TRIES, 2))
        pasted, texts = [], []
        for at, fractions in zip(rng.sample(usable, count), places, strict=True):
            polygon = without_padding(theirs[at])
            matrix = rotation(rng.randrange(360)) @ upright(polygon)[0]
            outline = moved(polygon, matrix)
            low = outline.min(axis=0)
            extent = outline.max(axis=0) - low
            if (room := page - np.ceil(extent)).min() < 0:
                continue
            corners = np.floor(fractions * (room + 1))[:, None]
            overlaps = ((taken[:, 2:] >= corners) & (taken[:, :2] <= corners + extent)).all(axis=2).any(axis=1)
            if self.limit_paste and overlaps.all():
                continue
            corner = corners[overlaps.argmin() if self.limit_paste else 0, 0]
            outline += corner - low
            image = image.patched(source, shift(*(corner - low)) @ matrix, outline)
            taken = np.vstack([taken, [*corner, *(corner + extent)]])
            pasted.append(outline)
            texts.append(partner["texts"][at])
        data["image"], data["texts"] = image, [*data["texts"], *texts]
        data["polys"] = as_polygons([*polygons, *pasted]).clip(0, page)
        data["ignore_tags"] = np.append(ignored, np.zeros(len(pasted), bool))
        return data
