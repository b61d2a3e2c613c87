"""Cutting shards into pieces. It depends only on the shards' sizes, so it is the same wherever they are stored.

Saved loader states depend on these numbers and rules.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

_MAX_PIECE_BYTES = 4 << 20  # the cost of a request is small beside that of so many bytes
_MIN_PIECE_COUNT = 256  # a smaller set gets smaller pieces, so that it too can be mixed and divided among machines


class Pieces(NamedTuple):
    """Each array has one entry for each piece, in the order of the samples."""

    shard_numbers: np.ndarray
    sample_counts: np.ndarray
    sizes: np.ndarray  # in bytes, roughly


def cut_anywhere(sample_counts: Sequence[int], shard_sizes: Sequence[int]) -> Pieces:
    """For tar files. The pieces of one shard have equally many samples, as far as that is possible."""
    counts = np.array(sample_counts, np.int64)
    sizes = np.array(shard_sizes, np.int64)
    piece_counts = np.minimum(counts, np.ceil(sizes / _wanted_piece_size(int(sizes.sum()))).astype(np.int64))
    shard_numbers = np.repeat(np.arange(len(counts), dtype=np.int64), piece_counts)
    first_pieces = np.cumsum(piece_counts) - piece_counts
    numbers_in_shard = np.arange(len(shard_numbers)) - first_pieces[shard_numbers]
    piece_samples, samples_left_over = np.divmod(counts[shard_numbers], piece_counts[shard_numbers])
    piece_samples[numbers_in_shard < samples_left_over] += 1
    return Pieces(shard_numbers, piece_samples, sizes[shard_numbers] * piece_samples // counts[shard_numbers])


def cut_between_groups(groups_by_shard: Sequence[Sequence[Sequence[int]]]) -> Pieces:
    """For Parquet, which can be read only in whole row groups. Each group is given as its samples and its bytes."""
    wanted_size = _wanted_piece_size(sum(size for groups in groups_by_shard for _, size in groups))
    shard_numbers: list[int] = []
    counts: list[int] = []
    sizes: list[int] = []
    for shard_number, groups in enumerate(groups_by_shard):
        for count, size in groups:
            if count == 0:
                continue
            if shard_numbers[-1:] == [shard_number] and sizes[-1] + size <= wanted_size:
                counts[-1] += count
                sizes[-1] += size
            else:
                shard_numbers.append(shard_number)
                counts.append(count)
                sizes.append(size)
    return Pieces(np.array(shard_numbers, np.int64), np.array(counts, np.int64), np.array(sizes, np.int64))


def _wanted_piece_size(total_size: int) -> int:
    return max(1, min(_MAX_PIECE_BYTES, total_size // _MIN_PIECE_COUNT))
