"""Finding files that hold more than one image. The loader reads only the first."""

from io import BytesIO

from PIL import Image

from ppdata.commands.check.problems import ALTERED, Finding
from ppdata.pixels.codecs import png

_TIFF_SIGNATURES = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")  # the last two are BigTIFF's
_OTHER_SIGNATURES = (b"GIF8", b"RIFF")  # a WebP file starts with RIFF
_PNG_ANIMATION_CHUNK = b"acTL"
_TIFF_SUBFILE_TYPE = 254  # the number of a tag
_THUMBNAIL_OR_MASK = 0b101  # bits of that tag
_MAX_FRAMES_TO_TRY = 100


def check_further_pages(content: object) -> list[Finding]:
    if not isinstance(content, bytes) or not _may_have_pages(content) or not _has_second_page(content):
        return []
    fix = "Save each page or frame as an image of its own, with its own label."
    return [Finding(ALTERED, "further pages in the image's file", "only the first page is read", fix)]


def _may_have_pages(content: bytes) -> bool:
    if content.startswith(png.SIGNATURE):
        return _PNG_ANIMATION_CHUNK in content
    return content.startswith(_TIFF_SIGNATURES + _OTHER_SIGNATURES)


def _has_second_page(content: bytes) -> bool:
    try:
        picture = Image.open(BytesIO(content))
        if picture.format != "TIFF":
            return bool(getattr(picture, "is_animated", False))
        for number in range(1, _MAX_FRAMES_TO_TRY):
            picture.seek(number)
            if not picture.getexif().get(_TIFF_SUBFILE_TYPE, 0) & _THUMBNAIL_OR_MASK:
                return True
    except Exception:  # This is EOFError after the last page. For a damaged file, the decoder's error is reported.
        return False
    return False
