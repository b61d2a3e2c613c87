"""The library decoders that the floor may use. They race on a case's own images, and the fastest one is used."""

import time
from collections.abc import Callable, Iterable
from functools import partial
from io import BytesIO
from itertools import islice

import cv2
import imagecodecs
import numpy as np
import pywuffs
import simplejpeg
from PIL import Image
from pywuffs.aux import ImageDecoder, ImageDecoderConfig

Decoder = Callable[[bytes], object]

_MAX_IMAGES_IN_A_RACE = 200
_MAX_BYTES_IN_A_RACE = 1_000_000


def fastest_decoder(contents: Iterable[bytes], is_gray: bool) -> Decoder:
    """All images must have one format."""
    images = []
    for content in islice(contents, _MAX_IMAGES_IN_A_RACE):
        images.append(content)
        if sum(map(len, images)) > _MAX_BYTES_IN_A_RACE:
            break
    if not images:
        return len
    return min(decoders_for(images[0], is_gray).values(), key=partial(_seconds_for, images))


def decoders_for(content: bytes, is_gray: bool) -> dict[str, Decoder]:
    """Some of these keep the file's own channels. That is less work than a loader has, as a floor should be."""
    flag = cv2.IMREAD_GRAYSCALE if is_gray else cv2.IMREAD_COLOR
    decoders: dict[str, Decoder] = {
        "OpenCV": lambda content: cv2.imdecode(np.frombuffer(content, np.uint8), flag),
        "Pillow": lambda content: Image.open(BytesIO(content)).load(),
    }
    image_format = Image.open(BytesIO(content)).format
    if image_format == "JPEG":
        decoders["simplejpeg"] = partial(simplejpeg.decode_jpeg, colorspace="GRAY" if is_gray else "BGR")
        decoders["libjpeg-turbo"] = imagecodecs.jpeg8_decode
    elif image_format == "PNG":
        decoders["libpng"] = imagecodecs.png_decode
        decoders["libspng"] = imagecodecs.spng_decode
        decoders["Wuffs"] = _wuffs_decoder()
    elif image_format == "BMP":
        decoders["imagecodecs"] = imagecodecs.bmp_decode
    return decoders


def _wuffs_decoder() -> Decoder:
    config = ImageDecoderConfig()
    config.pixel_format = pywuffs.PixelFormat.BGR
    decoder = ImageDecoder(config)

    def decode(content: bytes) -> np.ndarray:
        result = decoder.decode(content)
        if result.error_message:
            raise ValueError(result.error_message)
        return result.pixbuf

    return decode


def _seconds_for(images: list[bytes], decode: Decoder) -> float:
    start = time.thread_time()
    for content in images:
        decode(content)
    return time.thread_time() - start
