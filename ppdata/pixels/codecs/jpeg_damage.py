"""Tell a damaged JPEG from one that is only unusual.

libjpeg gives pixels for almost any file, and it warns about harmless things as well as about damage. It reports only
its first warning, and for some holes it reports nothing. So we add checks of our own.
"""

import re
from io import BytesIO

import simplejpeg
from PIL import Image

from ppdata.pixels.codecs import jpeg_segments
from ppdata.pixels.codecs.jpeg_segments import Segment, join_segments

# A failed copy or a bad disk leaves zeros in a file. Ordinary compressed pixels never have so many in a row.
_HOLE = bytes(32)
# Fewer zeros are enough where libjpeg also finds more data than the image needs.
_SMALL_HOLE = bytes(8)
# A hole leaves more unused bytes than this, if zeros stand for empty blocks.
_FEW_BYTES = 16

_DAMAGE_WARNING = re.compile("premature end|bad huffman code|bad arithmetic code|instead of rst", re.IGNORECASE)
_UNUSED_BYTES_WARNING = re.compile(r"(\d+) extraneous bytes")
_ALL_COEFFICIENTS = bytes([0, 63, 0])  # The last three bytes in the header of a sequential scan.
_SCAN_MARKER = bytes([0xFF, jpeg_segments.START_OF_SCAN])
_FIRST_AC_TABLE = 0x10
_END_OF_BLOCK = b"\0"

_HAS_HOLE = "a part of the JPEG data is overwritten with zeros"
_IS_CUT_OFF = "the JPEG data is cut off"


def find_damage(segments: list[Segment]) -> str | None:
    """Say what is wrong with the compressed pixels. The result is None if they seem intact."""
    if _lacks_scans(segments):
        return _IS_CUT_OFF
    segments = _without_harmless_oddities(segments)
    warning = _first_warning(segments)
    if _UNUSED_BYTES_WARNING.search(warning):
        # Some cameras add zeros after the data. If the image needs those zeros, they are a hole at its end.
        segments = [_without_final_zeros(segment) for segment in segments]
        warning = _first_warning(segments)

    if _DAMAGE_WARNING.search(warning):
        return f"the JPEG data is damaged or cut off ({warning})"
    if _has_hole(segments) or _hole_explains_unused_bytes(segments, warning):
        return _HAS_HOLE
    if warning and _needs_more_data(segments):
        return _IS_CUT_OFF
    return None


def file_has_hole(content: bytes) -> bool:
    """A quick check for the holes that libjpeg may not warn about."""
    last_zeros = content.rfind(_HOLE)  # Here, `rfind` is quicker than `find`.
    if last_zeros < 0:
        return False
    # Metadata often has zeros. If they are all before the first scan, we need not read the segments.
    if content.find(_SCAN_MARKER, 0, last_zeros) < 0:
        return False
    return _has_hole(list(jpeg_segments.read_segments(content)))


def _has_hole(segments: list[Segment]) -> bool:
    return _scans_contain(segments, _HOLE) and not _blank_areas_may_be_zeros(segments)


def _lacks_scans(segments: list[Segment]) -> bool:
    """Whether the file ends before its last scan. libjpeg says nothing if the cut is between two scans."""
    if segments[-1].marker == jpeg_segments.END_OF_IMAGE:
        return False  # An encoder may leave out the finest scans on purpose.
    is_progressive = _is_progressive(segments)
    unfinished: set[tuple[int, int]] = set()
    for marker, body, _ in segments:
        if marker in jpeg_segments.FRAMES:
            # From byte 6 on, a frame lists its color components, with 3 bytes for each. Each has 64 coefficients.
            unfinished = {(component, index) for component in body[6::3] for index in range(64)}
        if marker == jpeg_segments.START_OF_SCAN:
            # A scan lists its components with 2 bytes for each. Then it names its coefficients, and their bits.
            first, last, bit_positions = body[-3:] if is_progressive else _ALL_COEFFICIENTS
            has_lowest_bit = bit_positions & 0x0F == 0
            if has_lowest_bit:
                unfinished -= {(component, index) for component in body[1:-3:2] for index in range(first, last + 1)}
    return bool(unfinished)


def _is_progressive(segments: list[Segment]) -> bool:
    return any(segment.marker == jpeg_segments.PROGRESSIVE_FRAME for segment in segments)


def _is_sequential(segments: list[Segment]) -> bool:
    return any(segment.marker in jpeg_segments.SEQUENTIAL_FRAMES for segment in segments)


def _scans_contain(segments: list[Segment], zeros: bytes) -> bool:
    return any(zeros in segment.scan_data for segment in segments)


def _without_harmless_oddities(segments: list[Segment]) -> list[Segment]:
    """Remove the causes of harmless warnings, since those would hide a later warning about damage."""
    is_sequential = _is_sequential(segments)
    kept = []
    for segment in segments:
        if segment.marker == jpeg_segments.START_OF_SCAN and is_sequential:
            # These bytes have no meaning in a sequential file, and some cameras write zeros there.
            kept.append(segment._replace(body=segment.body[:-3] + _ALL_COEFFICIENTS))
        elif segment.marker not in jpeg_segments.METADATA:
            kept.append(segment)
    return kept


def _without_final_zeros(segment: Segment) -> Segment:
    # Real data may end with a few zeros, so these stay.
    length = len(segment.scan_data.rstrip(b"\0")) + 4
    return segment._replace(scan_data=segment.scan_data[:length])


def _first_warning(segments: list[Segment]) -> str:
    try:
        # The smallest size is the quickest, and libjpeg still reads all the data.
        simplejpeg.decode_jpeg(join_segments(segments), "RGB", min_height=1, min_width=1)
    except ValueError as warning:
        return str(warning)
    return ""


def _hole_explains_unused_bytes(segments: list[Segment], warning: str) -> bool:
    """A hole often makes the image end too early. Then libjpeg gives the same warning as for harmless extra bytes."""
    unused = _UNUSED_BYTES_WARNING.search(warning)
    if unused is None:
        return False
    if _blank_areas_may_be_zeros(segments):
        return int(unused[1]) > _FEW_BYTES and _scans_contain(segments, _HOLE)
    return _scans_contain(segments, _SMALL_HOLE)


def _blank_areas_may_be_zeros(segments: list[Segment]) -> bool:
    """Whether an intact file of this kind can have a long run of zeros in a scan.

    Zero bits stand for the first symbol of a Huffman table. In the standard table for brightness, that symbol is a
    coefficient. In a table that was optimized for a page with blank areas, it can be "end of block".
    """
    scans = [segment for segment in segments if segment.marker == jpeg_segments.START_OF_SCAN]
    if not _is_sequential(segments) or len(scans) != 1 or len(scans[0].body) < 3:
        return True
    brightness_table = _FIRST_AC_TABLE + (scans[0].body[2] & 0x0F)
    return _first_huffman_symbols(segments).get(brightness_table) == _END_OF_BLOCK


def _first_huffman_symbols(segments: list[Segment]) -> dict[int, bytes]:
    """A table has one byte for its number, 16 bytes that count its codes of each length, and then its symbols."""
    first_symbols = {}
    for marker, body, _ in segments:
        if marker != jpeg_segments.HUFFMAN_TABLES:
            continue
        start = 0
        while start < len(body):
            symbols_start = start + 17
            first_symbols[body[start]] = body[symbols_start : symbols_start + 1]
            start = symbols_start + sum(body[start + 1 : symbols_start])
    return first_symbols


def _needs_more_data(segments: list[Segment]) -> bool:
    """If bytes that we add after the last scan change the pixels, then that scan was not complete."""
    if not _is_sequential(segments) and not _is_progressive(segments):
        return False  # With arithmetic coding, an intact scan may leave out its last bytes.
    content = join_segments(segments)
    longer_content = content[:-2] + b"\xa5" * 64 + content[-2:]
    return Image.open(BytesIO(content)).tobytes() != Image.open(BytesIO(longer_content)).tobytes()
