"""An operator that turns a page, together with its polygons."""

import cv2

from ppdata import DECODED, Operator, drop_polygons_outside, options, register_operator, warp


@register_operator
@options
class RandomRotate(Operator):
    needs = (DECODED, "polys")  # DecodeImage and DetLabelEncode must come before it

    degrees: float = 10  # each field with a type is a setting in YAML
    prob: float = 0.5

    def apply(self, sample, context):
        if context.rng.random() < self.prob:
            angle = context.rng.uniform(-self.degrees, self.degrees)
            height, width = sample["image"].shape[:2]
            warp(sample, cv2.getRotationMatrix2D((width / 2, height / 2), angle, 1))
            drop_polygons_outside(sample)
        return sample
