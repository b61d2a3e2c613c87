"""Dividing batches among datasets whose shares are not whole numbers of samples."""

import numpy as np
from numba import int64

from ppdata.base.jit import kernel, reads

_NO_DATASET = -1


@kernel(reads(int64, 1), int64)
def spread_spare_rows(remainders: np.ndarray, period: int) -> np.ndarray:
    """Decide which datasets get the rows of a batch that are left when all shares are rounded down.

    In `period` batches, dataset d gets `remainders[d]` spare rows. They are spread as evenly as possible, and a dataset
    gets at most one in a batch. `result[b, d]` counts the spare rows that dataset d has had before batch b.

    For example, take the remainders [1, 2] and the period 3. The one spare row of each batch goes to the datasets
    1, 0 and 1 in turn. So the result is [[0, 0], [0, 1], [1, 1], [1, 2]].
    """
    dataset_count = len(remainders)
    spare_rows_per_batch = remainders.sum() // period
    given = np.zeros((period + 1, dataset_count), np.int32)
    for batch in range(period):
        for dataset in range(dataset_count):
            given[batch + 1, dataset] = given[batch, dataset]
        for _ in range(spare_rows_per_batch):
            chosen = _NO_DATASET
            largest_debt = 0
            for dataset in range(dataset_count):
                still_owed = remainders[dataset] - given[batch, dataset]
                has_one_in_this_batch = given[batch + 1, dataset] > given[batch, dataset]
                if still_owed == 0 or has_one_in_this_batch:
                    continue
                needs_every_batch_left = still_owed == period - batch
                if needs_every_batch_left:
                    chosen = dataset
                    break
                # How far the dataset is behind its exact share. It is multiplied by `period`, to stay a whole number.
                debt = remainders[dataset] * (batch + 1) - given[batch, dataset] * period
                if chosen == _NO_DATASET or debt > largest_debt:
                    chosen = dataset
                    largest_debt = debt
            given[batch + 1, chosen] += 1
    return given
