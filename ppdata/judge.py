"""Deciding whether a sample is really bad, and whether a dataset has too many bad samples."""

import math
from collections import Counter
from collections.abc import Callable, Sequence

import numpy as np

from ppdata.context import Context
from ppdata.datasets.base import Dataset
from ppdata.errors import BadSample, Rejected
from ppdata.report import Failure, too_many_bad_samples
from ppdata.rng import derive_key

# EAST's crop rejects some good pages 8 times in 10. It does so 100 times in a row for fewer than one page in a billion.
MOST_DRAWS = 100
_SAMPLES_GIVEN_THE_MOST_DRAWS = 20

_MOST_SAMPLES_TO_TRY = 1000
_SMALL_DATASET = 100  # one of this size is tried whole, so that the error can give exact numbers
_RISK_OF_A_FALSE_STOP = 1e-9
_RISK_OF_A_FALSE_PASS = 0.05  # that costs little, since the loader also counts the samples that fail in an epoch


class DatasetJudge:
    """Judges one dataset by trying its samples. No batch depends on what it remembers."""

    def __init__(
        self,
        dataset: Dataset,
        member: int,
        max_bad_ratio: float,
        excluded: Sequence[Failure],
        announce: Callable[[int], None],
    ) -> None:
        """`announce` gets the index of each sample before it is tried, so that one that hangs can be named."""
        self._dataset = dataset
        self._member = member
        self._limit = max_bad_ratio
        self._excluded = {failure.sample for failure in excluded if failure.member == member}
        self._announce = announce
        self._passed_in_epoch: int | None = None
        self._can_pass: dict[int, bool] = {}  # for the samples that were rejected
        self._most_draws_needed = 1

    def is_by_chance(self, index: int, problem: BadSample) -> bool:
        """Whether a user's code rejected this sample, but takes it under other random draws."""
        if not isinstance(problem, Rejected):
            return False
        if index not in self._can_pass:
            self._can_pass[index] = self._passes_under_other_draws(index)
        return self._can_pass[index]

    def raise_if_too_bad(self, epoch: int) -> None:
        """Try random samples, until it is clear on which side of `max_bad_ratio` the whole dataset is."""
        if epoch == self._passed_in_epoch or self._limit == 1:
            return
        size = sum(self._dataset.pool.sizes)
        failures = []
        for tried, index in enumerate(self._random_indices(), 1):
            if (problem := self._problem_with(index, draw=0)) and not self.is_by_chance(index, problem):
                failures.append(self._dataset.failure(self._member, index, problem))
            is_above = len(failures) / tried > self._limit
            risk = _chance_of_so_far_from(self._limit, len(failures), tried)
            if not is_above and risk < _RISK_OF_A_FALSE_PASS:
                break
            if is_above and tried == size:
                self._stop(f"{len(failures)} of {size} samples are bad", failures)
            if is_above and risk < _RISK_OF_A_FALSE_STOP and size > _SMALL_DATASET:
                self._stop(f"{len(failures)} of {tried} samples, picked at random from {size}, are bad", failures)
        self._passed_in_epoch = epoch

    def _stop(self, finding: str, failures: list[Failure]) -> None:
        counts = Counter(failure.reason for failure in failures)
        last_first = sorted(failures, key=lambda failure: -failure.sample)
        earliest = {failure.reason: failure for failure in last_first}
        raise too_many_bad_samples(f"{self._dataset.where}: {finding}", self._limit, counts, earliest)

    def _random_indices(self) -> list[int]:
        pool = self._dataset.pool
        positions = np.arange(min(len(pool), _MOST_SAMPLES_TO_TRY))
        indices = pool.select(positions, derive_key("judge"), shuffle=True).tolist()
        return [index for index in indices if index not in self._excluded]

    def _passes_under_other_draws(self, index: int) -> bool:
        # Most operators reject a sample either always or seldom. Once the first samples have shown how many draws
        # it takes, a sample that is always rejected no longer costs the most draws.
        draws = MOST_DRAWS
        if len(self._can_pass) >= _SAMPLES_GIVEN_THE_MOST_DRAWS:
            draws = min(MOST_DRAWS, 5 * self._most_draws_needed)
        for draw in range(1, draws + 1):
            if self._problem_with(index, draw) is None:
                self._most_draws_needed = max(self._most_draws_needed, draw)
                return True
        return False

    def _problem_with(self, index: int, draw: int) -> BadSample | None:
        self._announce(index)
        try:
            self._dataset.make_sample(index, Context(derive_key("judge", index, draw), shape=self._dataset.shape))
        except BadSample as problem:
            return problem
        return None


def _chance_of_so_far_from(limit: float, bad_count: int, tried: int) -> float:
    """If the share of bad samples were just `limit`, at most how likely would this count be? (Chernoff's bound.)"""
    exponent = 0.0
    for count, expected_share in ((bad_count, limit), (tried - bad_count, 1 - limit)):
        if count and not expected_share:
            return 0
        if count:
            exponent += count * math.log(count / tried / expected_share)
    return math.exp(-exponent)
