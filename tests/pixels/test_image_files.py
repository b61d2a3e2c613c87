"""Image files that are unusual or damaged."""

import struct
import zlib
from random import Random

import cv2
import deflate
import numpy as np
import pytest
from PIL import Image

from ppdata import BadSample
from ppdata.pixels.codecs import decode
from ppdata.pixels.codecs.decode import decode_image, image_size
from tests.pixels.test_images import by_opencv, saved

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning", "ignore::PIL.Image.DecompressionBombWarning")

PIXELS = cv2.resize(np.random.default_rng(0).integers(0, 256, (24, 40, 3), np.uint8), (160, 96))
PHOTO = Image.fromarray(PIXELS)
XMP = b'<rdf:Description xmlns:tiff="http://ns.adobe.com/tiff/1.0/" tiff:Orientation="6"/>'
END_MARKER = b"\xff\xd9"


def exif_block(orientation):
    exif = Image.Exif()
    exif[0x0112] = orientation
    return exif.tobytes()


def with_app1(jpeg, body):
    return jpeg[:2] + b"\xff\xe1" + struct.pack(">H", len(body) + 2) + body + jpeg[2:]


def with_chunk(png, kind, body, after_pixels=False):
    chunk = struct.pack(">I", len(body)) + kind + body + struct.pack(">I", zlib.crc32(kind + body))
    position = len(png) - 12 if after_pixels else 33
    return png[:position] + chunk + png[position:]


def by_opencv_with_settings(settings):
    return cv2.imencode(".jpg", PIXELS, settings)[1].tobytes()


def blank_page_with_a_word():
    page = np.full((400, 600, 3), 255, np.uint8)
    return Image.fromarray(cv2.putText(page, "word", (200, 200), cv2.FONT_HERSHEY_SIMPLEX, 2, (0, 0, 0), 3))


JPEGS = {
    "plain": saved(PHOTO, "JPEG"),
    "gray": saved(PHOTO.convert("L"), "JPEG"),
    "optimized": saved(PHOTO, "JPEG", optimize=True),
    "progressive": saved(PHOTO, "JPEG", progressive=True),
    "cmyk": saved(PHOTO.convert("CMYK"), "JPEG"),
    "restart markers": by_opencv_with_settings([cv2.IMWRITE_JPEG_RST_INTERVAL, 4]),
    "turned": saved(PHOTO, "JPEG", exif=exif_block(6)),
    "turned cmyk": saved(PHOTO.convert("CMYK"), "JPEG", exif=exif_block(8)),
}
# These intact files have long runs of zeros in their scans.
BLANK_JPEGS = {
    "blank optimized": saved(blank_page_with_a_word(), "JPEG", optimize=True),
    "blank progressive": saved(blank_page_with_a_word(), "JPEG", progressive=True),
}
ODDITIES = {
    "none": lambda jpeg: jpeg,
    "bytes in the header": lambda jpeg: jpeg.replace(b"\xff\xdb", b"abc\xff\xdb", 1),
    "bytes before the end": lambda jpeg: jpeg[:-2] + b"extra bytes" + END_MARKER,
    "zeros before the end": lambda jpeg: jpeg[:-2] + bytes(500) + END_MARKER,
    "bytes before a restart": lambda jpeg: jpeg.replace(b"\xff\xd1", b"extra bytes\xff\xd1", 1),
    "trailing data": lambda jpeg: jpeg + bytes(100) + b"\xff\xd8 a video",
    "unknown version": lambda jpeg: jpeg.replace(b"JFIF\0\1", b"JFIF\0\2", 1),
    "zeros in the scan header": lambda jpeg: jpeg.replace(b"\x03\x11\x00\x3f\x00", b"\x03\x11\x00\x00\x00", 1),
}


@pytest.mark.parametrize("oddity", ODDITIES)
@pytest.mark.parametrize("kind", JPEGS | BLANK_JPEGS)
def test_a_harmless_oddity_does_not_lose_a_jpeg(kind, oddity):
    clean = (JPEGS | BLANK_JPEGS)[kind]
    image = decode_image(ODDITIES[oddity](clean), "BGR")
    tolerance = 2 if "cmyk" in kind else 0
    assert np.abs(image.astype(int) - by_opencv(clean)).max() <= tolerance


def test_an_mpo_gives_its_first_image():
    content = saved(PHOTO, "MPO", save_all=True, append_images=[PHOTO.rotate(180)], exif=exif_block(6))
    assert np.array_equal(decode_image(content, "BGR"), by_opencv(content))


@pytest.mark.parametrize("oddity", ["none", "bytes in the header", "bytes before a restart", "unknown version"])
@pytest.mark.parametrize("kind", JPEGS)
def test_a_jpeg_with_a_hole_or_cut_in_half_is_a_bad_sample(kind, oddity):
    content = ODDITIES[oddity](JPEGS[kind])
    middle = len(content) * 2 // 3
    with_hole = content[:middle] + bytes(256) + content[middle + 256 :]
    zeros_to_the_end = content[:middle] + bytes(len(content) - middle)
    for damaged in with_hole, zeros_to_the_end, content[:middle] + END_MARKER, content[:-8]:
        with pytest.raises(BadSample, match="unreadable image"):
            decode_image(damaged, "BGR")


def test_a_hole_is_found_even_where_libjpeg_does_not_warn():
    content = JPEGS["plain"]
    for start in range(700, len(content) - 40, 7):
        with pytest.raises(BadSample):
            decode_image(content[:start] + bytes(32) + content[start + 32 :], "BGR")


def test_a_progressive_jpeg_that_is_cut_between_scans_is_a_bad_sample():
    content = JPEGS["progressive"]
    with pytest.raises(BadSample, match="cut off"):
        decode_image(content[: content.rindex(b"\xff\xc4")], "BGR")


@pytest.mark.parametrize("kind", JPEGS | BLANK_JPEGS)
@pytest.mark.parametrize(("mode", "least_side"), [("BGR", 0), ("L", 0), ("RGB", 20)])
def test_a_jpeg_that_lacks_only_its_end_marker_has_the_same_pixels(kind, mode, least_side):
    content = (JPEGS | BLANK_JPEGS)[kind]
    expected = decode_image(content, mode, True, least_side)
    assert np.array_equal(decode_image(content[:-2], mode, True, least_side), expected)
    assert np.array_equal(decode_image(content[:-1], mode, True, least_side), expected)


def assert_like_opencv(content):
    expected = by_opencv(content)
    assert np.array_equal(decode_image(content, "BGR"), expected)
    assert image_size(content) == expected.shape[:2]


def test_a_damaged_exif_block_is_read_as_opencv_reads_it():
    jpeg = saved(PHOTO, "JPEG", dpi=(300, 300))
    exif = exif_block(6)
    for position in range(6, len(exif)):
        assert_like_opencv(with_app1(jpeg, exif[:position] + b"\x7f" + exif[position + 1 :]))
        assert_like_opencv(with_app1(jpeg, exif[:position]))


@pytest.mark.parametrize("mode", ["RGB", "RGBA"])
@pytest.mark.parametrize("kind", ["PNG", "WEBP"])
def test_a_damaged_exif_block_does_not_lose_other_formats(kind, mode):
    pixels = np.array(PHOTO.convert(mode))
    pixels[0, 0] = 9
    content = saved(Image.fromarray(pixels), kind, lossless=True, exif=b"Exif\0\0not a TIFF header")
    assert np.array_equal(decode_image(content, "RGB")[1:], PIXELS[1:])
    assert image_size(content) == PIXELS.shape[:2]


@pytest.mark.parametrize("orientation", range(10))
@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP", "TIFF"])
def test_an_image_is_turned_as_opencv_turns_it(kind, orientation):
    if kind != "TIFF" or 1 <= orientation <= 8:
        content = saved(PHOTO, kind, exif=exif_block(orientation))
        assert_like_opencv(content)
        assert image_size(content, False) == decode_image(content, "BGR", False).shape[:2]


@pytest.mark.parametrize("mode", ["RGB", "RGBA"])
def test_a_png_may_have_its_exif_block_after_its_pixels(mode):
    content = with_chunk(saved(PHOTO.convert(mode), "PNG"), b"eXIf", exif_block(6)[6:], after_pixels=True)
    assert image_size(content) == (160, 96)
    assert_like_opencv(content)


@pytest.mark.parametrize("mode", ["RGB", "RGBA"])
def test_an_orientation_in_xmp_turns_nothing(mode):
    picture = PHOTO.convert(mode)
    jpeg = with_app1(saved(PHOTO, "JPEG"), b"http://ns.adobe.com/xap/1.0/\0" + XMP)
    assert_like_opencv(jpeg)
    assert_like_opencv(with_app1(jpeg, Image.Exif().tobytes()))
    assert_like_opencv(with_chunk(saved(picture, "PNG"), b"iTXt", b"XML:com.adobe.xmp\0\0\0\0\0" + XMP))
    assert_like_opencv(saved(picture, "WEBP", lossless=True, xmp=XMP))
    assert_like_opencv(saved(picture, "TIFF", tiffinfo={700: XMP}))
    assert_like_opencv(saved(picture, "TIFF", tiffinfo={700: XMP}, compression="tiff_lzw"))


@pytest.mark.parametrize("orient", [True, False])
def test_the_start_of_a_file_gives_the_right_size_or_none(orient):
    files = [*JPEGS.values(), saved(PHOTO, "PNG"), saved(PHOTO, "PNG", exif=exif_block(6)), saved(PHOTO, "BMP")]
    for content in files:
        expected = decode_image(content, "BGR", orient).shape[:2]
        assert decode.image_size_from_start(content[:1000], orient) == expected
        assert {decode.image_size_from_start(content[:length], orient) for length in range(1000)} == {None, expected}


def test_the_size_of_a_thumbnail_is_not_taken_for_the_size_of_the_image():
    thumbnail = saved(PHOTO.resize((16, 8)), "JPEG")
    content = with_app1(JPEGS["plain"], exif_block(6) + thumbnail + bytes(20_000))
    assert decode.image_size_from_start(content[:4096], True) is None
    assert decode.image_size_from_start(content[:65536], True) == (160, 96)


@pytest.mark.parametrize(("ink", "bar"), [(0, 255), (255, 0), (0, 200), (40, 235), (128, 255)])
@pytest.mark.parametrize("bar_height", [10, 200])
def test_text_and_a_bar_on_a_transparent_page_both_stay_visible(ink, bar, bar_height):
    page = np.zeros((300, 600, 4), np.uint8)
    page[:bar_height] = bar, bar, bar, 255
    page[250:270, 20:100:4] = ink, ink, ink, 255
    image = decode_image(saved(Image.fromarray(page), "PNG"), "L").astype(int)
    background = image[-1, -1]
    assert (image[260, 20], image[0, 0]) == (ink, bar)
    assert abs(background - ink) >= 85 and abs(background - bar) >= 85


@pytest.mark.parametrize("kind", ["PNG", "TIFF"])
def test_an_alpha_of_zero_everywhere_is_ignored(kind):
    picture = PHOTO.copy()
    picture.putalpha(0)
    assert np.array_equal(decode_image(saved(picture, kind), "RGB"), PIXELS)


@pytest.mark.parametrize("channels", [1, 3, 4])
@pytest.mark.parametrize("extension", [".jp2", ".png", ".tif"])
def test_16_bits_are_scaled(extension, channels):
    ramp = np.linspace(0, 65535, 64 * 64).astype(np.uint16).reshape(64, 64)
    levels = np.dstack([ramp, ramp // 2, ramp[::-1], np.full_like(ramp, 65535)][:channels])
    content = cv2.imencode(extension, levels, [cv2.IMWRITE_JPEG2000_COMPRESSION_X1000, 1000])[1].tobytes()
    assert np.abs(decode_image(content, "BGR").astype(int) - (levels[..., :3] >> 8)).max() <= 1


def test_a_png_is_read_when_deflate_gives_bytes(monkeypatch):
    monkeypatch.setattr(deflate, "zlib_decompress", lambda data, size: zlib.decompress(data))
    assert np.array_equal(decode_image(saved(PHOTO, "PNG"), "RGB"), PIXELS)


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "BMP", "TIFF", "WEBP", "GIF", "PPM", "JPEG2000"])
def test_a_changed_file_raises_nothing_but_bad_sample(kind):
    original = saved(PHOTO.resize((24, 16)), kind, dpi=(300, 300), exif=exif_block(6))
    rng = Random(0)
    for _ in range(150):
        changed = bytearray(original)
        changed[rng.randrange(min(len(changed), 200))] ^= 1 << rng.randrange(8)
        content = bytes(changed)
        decode.image_size_from_start(content[:100], True)
        try:
            size = image_size(content)
            if max(size) < 1000:  # A larger image would only make this test slow.
                assert decode_image(content, "BGR").shape == (*size, 3)
        except BadSample:
            pass
