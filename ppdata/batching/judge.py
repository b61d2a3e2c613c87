"""Deciding whether a sample is really bad, and whether a dataset has too many bad samples."""

import math
from collections import Counter
from collections.abc import Sequence

import numpy as np

from ppdata.base.context import Context
from ppdata.base.errors import BadSample, Rejected
from ppdata.base.random_keys import derive_key
from ppdata.base.report import Failure, Report, too_many_bad_samples
from ppdata.batching.current_sample import CurrentSample
from ppdata.datasets.base import Dataset

# EAST's crop rejects some good pages 8 times in 10. It does so 100 times in a row for fewer than one page in a billion.
MAX_DRAWS = 100
_SAMPLES_TO_LEARN_FROM = 20  # these get all of MAX_DRAWS

_MAX_SAMPLES_TO_TRY = 1000
_MAX_PASSES_TO_PICK_FROM = 100
_SMALL_DATASET = 100  # one of this size is tried whole, so that the error can give exact numbers
_RISK_OF_A_FALSE_EARLY_STOP = 1e-9
_RISK_OF_A_FALSE_FINAL_STOP = 1e-3  # after all tries; it concerns only a dataset that is very near to its limit
_RISK_OF_A_FALSE_PASS = 0.01  # that costs little, since the dataset is judged again in the next epoch


class DatasetJudge:
    """Judges one dataset by trying its samples. No batch depends on what it remembers."""

    def __init__(
        self,
        dataset: Dataset,
        dataset_number: int,
        max_bad_ratio: float,
        excluded: Sequence[Failure],
        current_sample: CurrentSample,
    ) -> None:
        self.dataset = dataset
        self.dataset_number = dataset_number
        self.max_bad_ratio = max_bad_ratio
        self._excluded = {failure.sample_index for failure in excluded if failure.dataset_number == dataset_number}
        self._current_sample = current_sample
        self._passed_in_epoch: int | None = None
        self._can_pass: dict[int, bool] = {}  # for the samples that were rejected
        self._max_draws_needed = 1

    def note_current_sample(self, index: int) -> None:
        """Call this before working on a sample, so that it can be named if it hangs or crashes."""
        self._current_sample.set(self.dataset_number, index)

    def describe_failure(self, index: int, problem: BadSample) -> Failure:
        return self.dataset.records.describe_failure(self.dataset_number, index, problem)

    def report(self, report: Report, index: int, problem: BadSample, epoch: int, is_replaced: bool) -> None:
        """Add a sample that failed in a batch to that batch's report."""
        failure = self.describe_failure(index, problem)
        if not self._is_by_chance(index, problem, epoch):
            report.failures.append(failure)
            return
        report.rejected_by_chance += 1
        if not is_replaced:  # a score would lack this sample, so the user must know
            report.excluded.append(failure)

    def _is_by_chance(self, index: int, problem: BadSample, epoch: int) -> bool:
        """Whether a user's operator rejected this sample, but takes it under other random draws."""
        if not isinstance(problem, Rejected):
            return False
        if index not in self._can_pass:
            self._can_pass[index] = self._passes_under_other_draws(index, epoch)
        return self._can_pass[index]

    def raise_if_too_bad(self, epoch: int) -> None:
        """Try random samples, until it is clear on which side of `max_bad_ratio` the whole dataset is."""
        if epoch == self._passed_in_epoch or self.max_bad_ratio == 1:
            return
        size = len(self.dataset.records)
        indices = self._random_indices(epoch)
        failures = []
        for tried, index in enumerate(indices, 1):
            problem = self._problem_with(index, epoch, draw=0)
            if problem and not self._is_by_chance(index, problem, epoch):
                failures.append(self.describe_failure(index, problem))
            risk = _risk_of_misjudging(self.max_bad_ratio, len(failures), tried)
            if len(failures) / tried <= self.max_bad_ratio:
                if risk < _RISK_OF_A_FALSE_PASS:
                    break
            elif tried == size:
                self._stop(f"{len(failures)} of {size} samples are bad", failures)
            elif (size > _SMALL_DATASET and risk < _RISK_OF_A_FALSE_EARLY_STOP) or (
                tried == len(indices) and risk < _RISK_OF_A_FALSE_FINAL_STOP
            ):
                self._stop(f"{len(failures)} of {tried} samples, picked at random from {size}, are bad", failures)
        self._passed_in_epoch = epoch

    def _stop(self, finding: str, failures: list[Failure]) -> None:
        counts = Counter(failure.reason for failure in failures)
        last_first = sorted(failures, key=lambda failure: -failure.sample_index)
        earliest = {failure.reason: failure for failure in last_first}
        # The message has the example's traceback. The errors that led here would only repeat it.
        raise too_many_bad_samples(f"{self.dataset.where}: {finding}", self.max_bad_ratio, counts, earliest) from None

    def _random_indices(self, epoch: int) -> list[int]:
        """Different samples, as epochs draw them. Under `ratio_list`, it takes several passes to find enough."""
        pool = self.dataset.pool
        positions = np.arange(min(len(pool), _MAX_SAMPLES_TO_TRY))
        wanted = min(sum(pool.sizes), _MAX_SAMPLES_TO_TRY)
        picked: dict[int, None] = {}  # a set that keeps its order
        for number in range(_MAX_PASSES_TO_PICK_FROM):
            picked |= dict.fromkeys(pool.select(positions, derive_key("judge", epoch, number), shuffle=True).tolist())
            if len(picked) >= wanted:
                break
        return [index for index in picked if index not in self._excluded][:wanted]

    def _passes_under_other_draws(self, index: int, epoch: int) -> bool:
        # Many operators reject a sample either always or seldom. The first samples show how many draws it can take.
        # After that, a sample that is always rejected no longer costs all of MAX_DRAWS.
        draws = MAX_DRAWS
        if len(self._can_pass) >= _SAMPLES_TO_LEARN_FROM:
            draws = min(MAX_DRAWS, 10 * self._max_draws_needed)
        for draw in range(1, draws + 1):
            if self._problem_with(index, epoch, draw) is None:
                self._max_draws_needed = max(self._max_draws_needed, draw)
                return True
        return False

    def _problem_with(self, index: int, epoch: int, draw: int) -> BadSample | None:
        self.note_current_sample(index)
        context = Context(
            derive_key("judge", index, draw), epoch if self.dataset.is_training else 0, self.dataset.shape
        )
        try:
            self.dataset.make_sample(index, context)
        except BadSample as problem:
            return problem
        return None


def _risk_of_misjudging(limit: float, bad_count: int, tried: int) -> float:
    """At most how likely is it that the whole dataset is on the other side of `limit` than the tried samples?

    This is Chernoff's bound.
    """
    exponent = 0.0
    for count, expected_share in ((bad_count, limit), (tried - bad_count, 1 - limit)):
        if count and not expected_share:
            return 0
        if count:
            exponent += count * math.log(count / tried / expected_share)
    return math.exp(-exponent)
