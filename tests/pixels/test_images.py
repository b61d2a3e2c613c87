from io import BytesIO

import cv2
import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from PIL import Image

from ppdata import BadSample
from ppdata.pixels.codecs.decode import decode_image
from ppdata.pixels.codecs.png import decode_plain_png
from ppdata.pixels.kernels.normalize import normalize_into
from ppdata.pixels.kernels.pillow_resize import pillow_resize, pillow_thumbnail
from ppdata.pixels.lazy.arrays import NormalizedImage
from tests.helpers import AUGMENTED, noise, run_chain

PICTURE = cv2.resize(noise(4, 6), (60, 40))


def saved(picture, kind, **settings):
    stream = BytesIO()
    picture.save(stream, kind, **settings)
    return stream.getvalue()


def by_opencv(content, flags=cv2.IMREAD_COLOR):
    return cv2.imdecode(np.frombuffer(content, np.uint8), flags)


@pytest.mark.parametrize("kind", ["PNG", "JPEG", "BMP", "TIFF", "WEBP"])
@pytest.mark.parametrize("mode", ["RGB", "L"])
def test_opaque_images_have_opencvs_pixels(kind, mode):
    content = saved(Image.fromarray(PICTURE).convert(mode), kind)
    assert np.array_equal(decode_image(content, "BGR"), by_opencv(content))
    assert np.array_equal(decode_image(content, "RGB"), by_opencv(content)[..., ::-1])
    assert np.array_equal(decode_image(content, "GRAY")[..., 1], by_opencv(content, cv2.IMREAD_GRAYSCALE))


@given(st.integers(1, 12), st.integers(1, 200), st.sampled_from(["L", "RGB", "RGBA"]))
def test_a_png_of_any_shape_has_opencvs_pixels(height, width, mode):
    content = saved(Image.fromarray(noise(height, width)).convert(mode), "PNG")
    assert np.array_equal(decode_plain_png(content, "BGR"), by_opencv(content))
    assert np.array_equal(decode_plain_png(content, "RGB"), by_opencv(content)[..., ::-1])


@pytest.mark.parametrize(("kind", "mode"), [("JPEG", "CMYK"), ("TIFF", "CMYK"), ("GIF", "P")])
def test_other_color_spaces(kind, mode):
    content = saved(Image.fromarray(PICTURE).convert(mode, palette=Image.Palette.ADAPTIVE), kind, quality=98)
    assert np.abs(decode_image(content, "RGB").astype(int) - PICTURE).mean() < 5


@pytest.mark.parametrize("kind", ["PNG", "WEBP", "TIFF", "GIF"])
@pytest.mark.parametrize("ink", [0, 255])
def test_text_on_a_transparent_background_stays_visible(kind, ink):
    pixels = np.full((20, 20, 4), [ink, ink, ink, 0], np.uint8)
    pixels[5:15, 5:15, 3] = 255
    image = decode_image(saved(Image.fromarray(pixels), kind, lossless=True), "BGR")
    assert (image[10, 10, 0], image[0, 0, 0]) == (ink, 255 - ink)


@pytest.mark.parametrize("kind", ["PNG", "JPEG", "BMP", "TIFF", "WEBP", "GIF"])
@pytest.mark.parametrize("part", [0, 0.02, 0.5, 0.9])
def test_a_cut_off_file_is_a_bad_sample(kind, part):
    content = saved(Image.fromarray(noise(60, 90)), kind)
    with pytest.raises(BadSample, match="unreadable image"):
        decode_image(content[: int(len(content) * part)], "BGR")


def test_every_valid_png(corpus):
    paths = sorted((corpus / "pngsuite_valid").rglob("*.png"))
    assert len(paths) > 100
    for path in paths:
        content = path.read_bytes()
        image, reference = decode_image(content, "BGR"), by_opencv(content)
        picture = Image.open(path)
        if picture.has_transparency_data:
            unchanged = by_opencv(content, cv2.IMREAD_UNCHANGED)
            opaque = unchanged[..., 3] == np.iinfo(unchanged.dtype).max if unchanged.ndim == 3 else image == reference
            assert np.abs(image.astype(int) - reference)[opaque].max(initial=0) <= 1, path
        else:
            assert np.array_equal(image, reference), path


def test_exif_orientation(corpus):
    contents = [path.read_bytes() for path in sorted((corpus / "exif_orientation").glob("*.jp*g"))]
    images = [cv2.resize(decode_image(content, "BGR"), None, fx=0.1, fy=0.1).astype(int) for content in contents]
    assert len(images) == 3 and all(np.abs(image - images[0]).mean() < 10 for image in images)
    assert len({decode_image(content, "BGR", orient=False).shape for content in contents}) == 2


@pytest.mark.parametrize("shape", [(1, 1), (40, 1), (1, 400), (20, 20), (300, 2000)])
def test_extreme_shapes_pass_through_augmentation(shape):
    sample = {"image": cv2.imencode(".png", noise(*shape))[1].tobytes(), "label": "a"}
    for _ in range(15):
        assert run_chain(AUGMENTED, sample, {"max_text_length": 25})["image"].shape == (3, 32, 100)


@given(st.integers(1, 70), st.integers(1, 300), st.integers(0, 40), st.integers(0, 16), st.sampled_from([1, 2, 3]))
def test_normalizing_writes_its_row_and_nothing_else(height, width, padding, offset, channels):
    image = np.ascontiguousarray(noise(height, width)[..., :channels])
    levels = np.array([[0.5, 2, 3][:channels], [1, -1, 4][:channels]], np.float32)
    expected = np.pad(
        (image * levels[0] + levels[1]).transpose(2, 0, 1),
        [(0, 0), (0, padding % 29), (0, padding)],
        constant_values=-2,
    )
    memory = np.full(expected.size + 32, 7, np.float32)
    normalize_into(image, levels, -2, memory[offset : offset + expected.size].reshape(expected.shape))
    assert np.array_equal(memory, np.pad(expected.ravel(), (offset, 32 - offset), constant_values=7))


@settings(max_examples=400)
@given(st.tuples(*[st.integers(1, 300)] * 4), st.integers(0, 40), st.integers(0, 16), st.sampled_from([1, 2, 3]))
@example((96, 640, 48, 320), 0, 0, 3)  # OpenCV halves by another route
@example((96, 640, 48, 320), 0, 0, 2)
@example((720, 1280, 736, 1312), 0, 0, 3)
@example((1, 3, 5, 16), 0, 0, 3)
def test_a_lazy_resize_has_opencvs_very_pixels_and_writes_nothing_else(sizes, padding, offset, channels):
    image, (height, width) = noise(*sizes[:2])[..., :channels], sizes[2:]
    levels = np.array([[0.5, 2, 3][:channels], [1, -1, 4][:channels]], np.float32)
    resized = cv2.resize(image, (width, height)).reshape(height, width, channels)
    margins = [(0, 0), (0, padding % 7), (0, padding)]
    expected = np.pad((resized * levels[0] + levels[1]).transpose(2, 0, 1), margins, constant_values=-2)
    memory = np.full(expected.size + 32, 7, np.float32)
    lazy = NormalizedImage(image, levels, expected.shape[1:], -2, extent=(height, width))
    lazy.write(memory[offset : offset + expected.size].reshape(expected.shape))
    assert np.array_equal(memory, np.pad(expected.ravel(), (offset, 32 - offset), constant_values=7))
    assert np.array_equal(lazy.image, resized)


@given(st.tuples(*[st.integers(1, 300)] * 4), st.sampled_from(Image.Resampling), st.booleans())
def test_resizing_has_pillows_very_pixels(sizes, kind, is_gray):
    image = noise(*sizes[:2])[..., 0] if is_gray else noise(*sizes[:2])
    picture = Image.fromarray(image)
    assert np.array_equal(pillow_resize(image, *sizes[2:], kind), picture.resize(sizes[2:], kind))
    picture.thumbnail(bounds := (sizes[2] // 4 + 1, sizes[3] // 4 + 1))
    thumbnail = pillow_thumbnail(image, *bounds)
    if 0 in picture.size:  # From Pillow 13, a very thin image can shrink to nothing. Ours keeps one pixel.
        assert thumbnail.shape[:2] == (max(1, picture.height), max(1, picture.width))
    else:
        assert np.array_equal(thumbnail, picture)
