"""What detectors learn from: the maps of DB (Liao et al., 2020) and the kernels of PSENet (Wang et al., 2019)."""

from typing import Annotated

import numpy as np
from pydantic import Field, NonNegativeFloat, PositiveInt

from ppdata.base.context import Context
from ppdata.base.options import Proportion, options
from ppdata.base.registry import register_operator
from ppdata.base.samples import Sample
from ppdata.imaug.base import DECODED, Operator, warped_of
from ppdata.imaug.det.pages import move_polygons, training_polygons
from ppdata.pixels.kernels.polygons import areas_and_perimeters, offset
from ppdata.pixels.lazy.maps import Borders, Filled
from ppdata.pixels.lazy.warped import scaling

_NEEDS = (DECODED, "polys", "ignore_tags")


@options
class _DBTarget(Operator):
    needs = _NEEDS

    shrink_ratio: Annotated[float, Field(gt=0, lt=1)] = 0.4
    total_epoch: PositiveInt | None = None

    def _ratio(self, context: Context) -> float:
        return self.shrink_ratio + (0.2 * context.paddleocr_epoch / self.total_epoch if self.total_epoch else 0)


def _thicknesses(polygons: np.ndarray) -> tuple[np.ndarray, list[float]]:
    """The areas, and each over its perimeter."""
    areas, perimeters = areas_and_perimeters(polygons)
    return areas, (areas / np.maximum(perimeters, 1e-6)).tolist()


def _mask(size: tuple[int, ...], ignored: np.ndarray) -> Filled:
    return Filled(size, [list(ignored[~np.isnan(ignored).any(axis=(1, 2))].astype(np.int32))], inverted=True)


@register_operator.add_built_in
@options
class MakeBorderMap(_DBTarget):
    """`threshold_map` peaks on each polygon's edges, and `threshold_mask` covers the widened polygons."""

    makes = ("threshold_map", "threshold_mask")

    thresh_min: Proportion = 0.3
    thresh_max: Proportion = 0.7

    def apply(self, data: Sample, context: Context) -> Sample:
        polygons, ignored = training_polygons(data, context)
        polygons, size, share = polygons[~ignored], data["image"].shape[:2], 1 - self._ratio(context) ** 2
        borders = []
        for polygon, thickness in zip(polygons, _thicknesses(polygons)[1], strict=True):
            if share > 0 and (outlines := offset(polygon, thickness * share)):
                borders.append((polygon, thickness * share, outlines[0]))
        data["threshold_map"] = Borders(size, borders, self.thresh_min, self.thresh_max)
        data["threshold_mask"] = Filled(size, [[outline for _, _, outline in borders]])
        return data


@register_operator.add_built_in
@options
class MakeShrinkMap(_DBTarget):
    """`shrink_map` has the shrunk polygons. `shrink_mask` is 0 on those that are ignored, or too small to shrink."""

    makes = ("shrink_map", "shrink_mask")

    min_text_size: NonNegativeFloat = 8

    def apply(self, data: Sample, context: Context) -> Sample:
        polygons, ignored = training_polygons(data, context)
        size = data["image"].shape[:2]
        polygons = polygons.clip(0, np.array(size[::-1], np.float32) - 1)
        areas, thicknesses = _thicknesses(polygons)
        ignored = ignored | (areas < 1) | (np.ptp(polygons, axis=1).min(axis=1) < self.min_text_size)
        ratio = self._ratio(context)
        ratios = np.arange(ratio, 1, ratio).tolist()
        kernels = []
        for at in np.flatnonzero(~ignored).tolist():
            outlines = []
            for ratio in ratios:  # ever less, until it stays in one piece
                if len(outlines := offset(polygons[at], -thicknesses[at] * (1 - ratio**2))) == 1:
                    break
            kernels += outlines
            ignored[at] = not outlines
        data.update(polys=polygons, ignore_tags=ignored)
        data.update(shrink_map=Filled(size, [kernels]), shrink_mask=_mask(size, polygons[ignored]))
        return data


@register_operator.add_built_in
@options
class MakePseGt(Operator):
    """Enlarge the short side to `size`, and draw `kernel_num` ever smaller kernels. `gt_text` is the first."""

    needs = _NEEDS
    makes = ("gt_kernels", "gt_text", "mask")

    kernel_num: Annotated[int, Field(ge=2)] = 7
    size: PositiveInt = 640
    min_shrink_ratio: Proportion = 0.4

    def apply(self, data: Sample, context: Context) -> Sample:
        image = warped_of(data)
        if (factor := self.size / min(image.width, image.height)) > 1:
            data["image"] = image = image.resized(round(image.width * factor), round(image.height * factor))
            move_polygons(data, scaling(factor, factor))
        polygons, ignored = training_polygons(data, context)
        step = (1 - self.min_shrink_ratio) / (self.kernel_num - 1)
        planes: list[list[np.ndarray]] = [[] for _ in range(self.kernel_num)]
        # Ignored text has kernels too, under a zero mask. One that falls apart is ignored, and not drawn.
        for at, thickness in enumerate(_thicknesses(polygons)[1]):
            for number, plane in enumerate(planes if thickness > 0 else (), 1):
                if len(outlines := offset(polygons[at], -thickness * (1 - (1 - step * number) ** 2))) == 1:
                    plane += outlines
                else:
                    ignored[at] = True
        size = image.height, image.width
        data.update(gt_kernels=Filled((len(planes), *size), planes), gt_text=Filled(size, planes[:1]))
        data["mask"] = _mask(size, polygons[ignored])
        return data
