"""Comparing with PaddleOCR."""

import copy
import random

import numpy as np
import pytest

from benchmarks.statistics import compare
from ppdata import create_operators, transform

# That is so with NumPy 1 on Windows. PaddleOCR's labels then have 32 bits. Ours have 64 on every system.
_DEFAULT_INTEGER_HAS_32_BITS = np.dtype(int) == np.int32


def assert_same(ours, theirs, tolerance=1e-4, values=True):
    assert (ours is None) == (theirs is None)
    assert len(ours or ()) == len(theirs or ())
    for at, (our_field, their_field) in enumerate(zip(ours or (), theirs or (), strict=True)):
        our_field, their_field = np.asarray(our_field), np.asarray(their_field)
        if _DEFAULT_INTEGER_HAS_32_BITS and (our_field.dtype, their_field.dtype) == (np.int64, np.int32):
            their_field = their_field.astype(np.int64)
        assert (our_field.shape, our_field.dtype.str[:3]) == (their_field.shape, their_field.dtype.str[:3]), at
        if values and our_field.dtype.kind == "f":
            assert np.allclose(our_field, their_field, rtol=0, atol=tolerance), (at, abs(our_field - their_field).max())
        elif values:
            assert np.array_equal(our_field, their_field), at


def assert_same_distribution(ours, theirs, relative=None):
    """Each is a list of dicts of numbers. Means may differ by 4 standard errors, or by a `relative` share."""
    for name in ours[0]:
        our_mean, their_mean, errors = compare([row[name] for row in ours], [row[name] for row in theirs])
        allowance = (relative or {}).get(name, 0) * abs(their_mean)
        assert abs(errors) < 4 or abs(our_mean - their_mean) <= allowance, (name, our_mean, their_mean, errors)


def both(oracle, transforms, global_config, samples):
    """What ppdata and PaddleOCR make of the samples."""
    operators = create_operators(transforms, global_config)
    random.seed(0)
    ours = [transform(copy.deepcopy(sample), operators) for sample in samples]
    return ours, oracle("transform", transforms, global_config, samples)


def skip_if_paddleocr_cannot_run(oracle, transforms):
    """Without this check, PaddleOCR would install a missing library by itself."""
    names = {name for step in transforms for name in step}
    for operator, library in [("MakeShrink", "Polygon"), ("DRRGTargets", "lanms")]:
        if operator in names and oracle("library_version", library) is None:
            pytest.skip(f"PaddleOCR's {operator} needs the library {library}")
    if "DRRGTargets" in names and oracle("library_version", "cv2") >= "5":
        pytest.skip("PaddleOCR's DRRGTargets fails on OpenCV 5")
