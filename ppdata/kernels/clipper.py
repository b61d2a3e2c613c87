"""pyclipper, imported so that it survives Paddle 2.

Paddle 2 exports its own zlib, and Python's `zlib.decompress` then crashes. pyclipper calls that as it loads.
"""

import sys
import zlib

import deflate

_ROOM = 1 << 20


def _inflate(content: bytes) -> bytes:
    return bytes(deflate.zlib_decompress(content, _ROOM))


_decompress = zlib.decompress
if getattr(sys.modules.get("paddle"), "__version__", "").startswith("2."):
    zlib.decompress = _inflate  # type: ignore[assignment]
try:
    import pyclipper
finally:
    zlib.decompress = _decompress

__all__ = ["pyclipper"]
