"""Finding where the values of some keys lie in an LMDB's file, without reading those values.

An LMDB is a tree of pages. The few *branch* pages stay in the system's file cache. They lead to *leaf* pages, which
hold the keys. A small value lies in its leaf, and a large value has pages of its own.

The lmdb library does not tell these places, so this module follows the tree itself. It knows the file format of
LMDB 0.9, which PaddleOCR needs. Its results are only hints for the system: the values are still read by the library.
So a wrong result, as for a damaged file, can only waste time.
"""

import struct
from collections.abc import Sequence

import numpy as np
from numba import int64, uint8

from ppdata.base.jit import helper, kernel, reads, writes

# Each of the first two pages describes one commit: a mark, the format's version, the page size, the depth of the
# tree, its root page, and the commit's number.
_COMMIT = struct.Struct("<16xII16xI50xH32xq8xq")
_MARK_AND_VERSION = (0xBEEFC0DE, 1)
_MAX_DEPTH = 32

# A page has a header, and then the offsets of its nodes, in the order of their keys. Each offset has 2 bytes.
_PAGE_HEADER_BYTES = 16
_END_OF_OFFSETS_AT = 12
# A node has a header, a key, and in a leaf a value. In a branch, its first 6 bytes are the number of a child page.
# In a leaf, its first 4 bytes are the size of the value.
_NODE_HEADER_BYTES = 8
_FLAGS_AT = 4
_KEY_SIZE_AT = 6
_VALUE_HAS_OWN_PAGES = 1  # With this flag, the node holds only the number of the first of those pages.


def find_leaves(file: np.ndarray, keys: Sequence[bytes]) -> list[tuple[int, int]]:
    """The offset and the size of each leaf page that these keys lie in. This reads only branch pages."""
    return _find(file, keys, finds_values=False)


def find_large_values(file: np.ndarray, keys: Sequence[bytes]) -> list[tuple[int, int]]:
    """The offset and the size of each value that has pages of its own. This reads the leaves too."""
    return _find(file, keys, finds_values=True)


def _find(file: np.ndarray, keys: Sequence[bytes], finds_values: bool) -> list[tuple[int, int]]:
    """`file` has the bytes of the data file. For a format that we do not know, the result is empty."""
    if len(file) < _COMMIT.size:
        return []
    first_commit = _COMMIT.unpack_from(file)
    page_size = first_commit[2]
    if first_commit[:2] != _MARK_AND_VERSION or not 0 < page_size <= len(file) - _COMMIT.size:
        return []
    second_commit = _COMMIT.unpack_from(file, page_size)
    *_, depth, root, _ = max(first_commit, second_commit, key=lambda commit: commit[-1])
    if not 0 < depth <= _MAX_DEPTH:
        return []
    key_rows = np.array(keys, "S").view(np.uint8).reshape(len(keys), -1)  # Shorter keys are padded with zeros.
    places = np.zeros((len(keys), 2), np.int64)
    _follow_tree(file, page_size, root, depth, key_rows, int(finds_values), places)
    is_inside = (places > 0).all(axis=1) & (places < len(file)).all(axis=1)
    # The places keep the order of the keys, so that the disk first reads what is needed first.
    return list(dict.fromkeys(map(tuple, places[is_inside].tolist())))


@helper
def _number_at(file: np.ndarray, offset: int, size: int) -> int:
    """A little-endian number of `size` bytes, or 0 if it does not lie in the file."""
    if offset < 0 or offset > len(file) - size:
        return 0
    number = 0
    for place in range(size):
        number |= np.int64(file[offset + place]) << (8 * place)
    return number


@helper
def _is_after(file: np.ndarray, node: int, key: np.ndarray) -> bool:
    """Whether the node's key comes after `key`."""
    for place in range(_number_at(file, node + _KEY_SIZE_AT, 2)):
        own_byte = _number_at(file, node + _NODE_HEADER_BYTES + place, 1)
        other_byte = np.int64(key[place]) if place < len(key) else 0
        if own_byte != other_byte:
            return own_byte > other_byte
    return False


@helper
def _find_node(file: np.ndarray, page: int, key: np.ndarray) -> int:
    """The last node of the page whose key is not after `key`. The page and the node are offsets in the file."""
    offsets = page + _PAGE_HEADER_BYTES
    low = 0
    high = (_number_at(file, page + _END_OF_OFFSETS_AT, 2) - _PAGE_HEADER_BYTES) // 2
    while high - low > 1:
        middle = (low + high) // 2
        if _is_after(file, page + _number_at(file, offsets + 2 * middle, 2), key):
            high = middle
        else:
            low = middle
    return page + _number_at(file, offsets + 2 * low, 2)


@kernel(reads(uint8, 1), int64, int64, int64, reads(uint8, 2), int64, writes(int64, 2))
def _follow_tree(
    file: np.ndarray, page_size: int, root: int, depth: int, keys: np.ndarray, finds_values: int, places: np.ndarray
) -> None:
    """For each row of `keys`, write an offset and a size into that row of `places`."""
    for row in range(len(keys)):
        page = root * page_size
        for _ in range(depth - 1):
            page = _number_at(file, _find_node(file, page, keys[row]), 6) * page_size
        if not finds_values:
            places[row, 0] = page
            places[row, 1] = page_size
            continue
        node = _find_node(file, page, keys[row])
        if _number_at(file, node + _FLAGS_AT, 2) & _VALUE_HAS_OWN_PAGES:
            end_of_key = node + _NODE_HEADER_BYTES + _number_at(file, node + _KEY_SIZE_AT, 2)
            places[row, 0] = _number_at(file, end_of_key, 6) * page_size + _PAGE_HEADER_BYTES
            places[row, 1] = _number_at(file, node, 4)
