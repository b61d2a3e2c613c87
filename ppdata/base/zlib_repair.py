"""Keeping Paddle 2 from crashing Python's `zlib`.

Paddle 2 exports a part of its own copy of zlib. If Python loads `zlib` after that, it gets a mix of two copies, and
crashes. Many compiled modules call `zlib.decompress` while they load, among them NumPy's and pyclipper's.

Importing this module before Paddle prevents the crash. If it is too late for that, `zlib.decompress` is replaced.
"""

import sys
import zlib

_PADDLE_LIBRARY = "paddle.base.libpaddle"
_GZIP_START = b"\x1f\x8b"
_MAX_COMPRESSION_RATIO = 1032  # The format cannot compress more than this.


def _was_loaded_after_paddle_2() -> bool:
    version = getattr(sys.modules.get("paddle"), "__version__", "")
    load_order = list(sys.modules)
    if not version.startswith("2.") or _PADDLE_LIBRARY not in load_order:
        return False
    return load_order.index("zlib") > load_order.index(_PADDLE_LIBRARY)


def _decompress(content: bytes, /, wbits: int = zlib.MAX_WBITS, bufsize: int = 0) -> bytes:
    """Do what `zlib.decompress` does, but with libdeflate."""
    import deflate

    if wbits < 0:  # This asks for a stream without a header.
        decompress = deflate.deflate_decompress
    elif content[:2] == _GZIP_START:
        decompress = deflate.gzip_decompress
    else:
        decompress = deflate.zlib_decompress
    max_result_bytes = _MAX_COMPRESSION_RATIO * len(content)
    try:
        return bytes(decompress(content, max_result_bytes))
    except deflate.DeflateError as error:
        raise zlib.error(str(error)) from None


ZLIB_IS_BROKEN = sys.platform == "linux" and _was_loaded_after_paddle_2()
if ZLIB_IS_BROKEN:
    zlib.decompress = _decompress  # type: ignore[assignment]
