"""The shapes that detectors learn from: quadrilaterals, a text's two long sides, and the band along its center."""
