"""Dividing batches among shares that are not whole numbers of samples."""

import numpy as np
from numba import int64

from ppdata.base.jit import kernel, reads


@kernel((reads(int64, 1), int64))
def spread_extras(remainders: np.ndarray, period: int) -> np.ndarray:
    """Give member m one extra sample in exactly `remainders[m]` of `period` batches, as evenly as possible.

    Every batch has equally many extras. Row b of the result counts each member's extras before batch b.
    """
    members = len(remainders)
    given = np.zeros((period + 1, members), np.int32)
    for batch in range(period):
        for member in range(members):
            given[batch + 1, member] = given[batch, member]
        for _ in range(remainders.sum() // period):
            chosen, largest_debt = -1, 0
            for member in range(members):
                owed = remainders[member] - given[batch, member]
                if owed == 0 or given[batch + 1, member] > given[batch, member]:
                    continue
                if owed == period - batch:  # it cannot afford to miss any batch that is left
                    chosen = member
                    break
                debt = remainders[member] * (batch + 1) - given[batch, member] * period
                if chosen < 0 or debt > largest_debt:
                    chosen, largest_debt = member, debt
            given[batch + 1, chosen] += 1
    return given
