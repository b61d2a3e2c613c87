"""For each hand-written kernel, the quickest library calls that we know for the same job.

`benchmarks.kernels` times these in the kernel's place. Each has the kernel's arguments. Their pixels are close to the
kernel's, but not always the same.
"""

from functools import cache

import cv2
import numpy as np
import shapely
import simplejpeg
from PIL import Image

_MLS_CELL = 100


def normalize_into(image, levels, fill, out):
    height, width, _ = image.shape
    out[:, height:] = fill
    out[:, :height, width:] = fill
    for plane, (gain, bias), target in zip(cv2.split(image), levels.T.tolist(), out, strict=True):
        cv2.addWeighted(plane, gain, plane, 0, bias, target[:height, :width], cv2.CV_32F)


def decode(content, mode, *_):
    """This is less than a real replacement would do: it looks for neither transparency nor damage."""
    flags = cv2.IMREAD_GRAYSCALE if mode == "L" else cv2.IMREAD_COLOR
    image = cv2.imdecode(np.frombuffer(content, np.uint8), flags)
    return cv2.cvtColor(image, cv2.COLOR_BGR2RGB) if mode == "RGB" else image


def decode_jpeg_in_full(content, colors, *_):
    return simplejpeg.decode_jpeg(content, colors)


def warp_by_points(image, warps):
    """No library solves this warp. So NumPy solves it on the grid, and `cv2.remap` moves the pixels."""
    height, width, _ = image.shape
    node_xs, across = _grid_axis(width)
    node_ys, down = _grid_axis(height)
    nodes = node_xs + 1j * node_ys[:, None]
    for origins, moved in warps:
        offsets = np.array(moved) - nodes[..., None]
        weights = 1 / (np.abs(offsets) ** 2 + 1e-9)
        weights /= weights.sum(-1, keepdims=True)
        moved_center = (weights * offsets).sum(-1)
        offsets -= moved_center[..., None]
        weighted = weights * offsets.conj()
        similarity = (weighted @ origins) / (weighted * offsets).sum(-1)
        places = (weights @ origins - similarity * moved_center).astype(np.complex64)
        xs, ys = down @ places.real @ across.T, down @ places.imag @ across.T
        image = cv2.remap(image, xs, ys, cv2.INTER_LINEAR, None, cv2.BORDER_REPLICATE)
    return image


@cache
def _grid_axis(length):
    """The grid's nodes along one axis, and the matrix that interpolates between them."""
    nodes = np.append(np.arange(0, length - 1, _MLS_CELL), length - 1)
    columns = [np.interp(np.arange(length), nodes, unit) for unit in np.eye(len(nodes))]
    return nodes, np.stack(columns, axis=1).astype(np.float32)


def darken_half(image, seed):
    cv2.setRNGSeed(seed >> 1)
    bits = cv2.randu(np.empty(image.size, np.uint8), 0, 2)
    return cv2.subtract(image, bits.reshape(image.shape))


def add_gaussian(image, deviation, seed):
    cv2.setRNGSeed(seed >> 1)
    changes = cv2.randn(np.empty(image.size, np.int16), -0.5, deviation)
    return cv2.add(image, changes.reshape(image.shape), dtype=cv2.CV_8U)


def pillow_resize(image, width, height, kind, extent=None):
    box = None if extent is None else (0, 0, *extent)
    return np.asarray(Image.fromarray(image).resize((width, height), kind, box))


def block_means(image, across, down):
    pixels = image[..., 0] if image.shape[2] == 1 else image
    return np.atleast_3d(Image.fromarray(pixels).reduce((across, down)))


def draw_border(canvas, points, reach, low, high, x, y, width, height):
    """No library has DB's measure of distance. So NumPy computes it, in a box around each edge."""
    box_start = np.maximum((x, y), 0)
    box_stop = np.minimum((x + width, y + height), canvas.shape[::-1])
    for start, end in zip(np.roll(points, 1, 0), points, strict=True):
        dx, dy = (end - start).tolist()
        left, top = np.maximum(np.minimum(start, end) - reach, box_start).astype(int).tolist()
        right, bottom = np.minimum(np.maximum(start, end) + reach + 2, box_stop).astype(int).tolist()
        if (dx == 0 and dy == 0) or left >= right or top >= bottom:
            continue
        xs = np.arange(left, right, dtype=np.float32) - start[0]
        ys = np.arange(top, bottom, dtype=np.float32)[:, None] - start[1]
        to_ends = np.sqrt(np.minimum(xs**2 + ys**2, (xs - dx) ** 2 + (ys - dy) ** 2))
        to_edge = np.abs(xs * dy - ys * dx) / (dx * dx + dy * dy) ** 0.5
        distances = np.where(xs * (xs - dx) + ys * (ys - dy) > 0, to_ends, to_edge)
        region = canvas[top:bottom, left:right]
        np.maximum(region, high - distances * ((high - low) / reach), out=region)


def are_doubtful(polygons):
    if len(polygons) == 0:
        return np.zeros(0, bool)
    shapes = shapely.polygons(polygons)
    return ~shapely.is_valid(shapes) | (shapely.area(shapes) <= 0.01)
