"""Putting good samples in the place of bad ones, so that every training batch is full."""

import math
from collections import Counter
from collections.abc import Callable
from functools import partial
from random import Random

from ppdata.base.context import Context
from ppdata.base.errors import BadSample, DataError, Rejected
from ppdata.base.random_keys import derive_key
from ppdata.base.report import describe_most_common_reason
from ppdata.batching.draft import BatchDraft
from ppdata.batching.extra_samples import DrawExtraSample
from ppdata.batching.judge import DatasetJudge
from ppdata.sampling.grouped import GroupedPlan
from ppdata.sampling.plan import Plan

_RISK_OF_FINDING_NO_SUBSTITUTE = 1e-12  # in a dataset that is within its max_bad_ratio
_MAX_REJECTED_SUBSTITUTES = 1000  # a user's operator may reject most samples by chance


class _NoSubstitute(DataError):
    """Every sample that was tried is bad."""


class SubstituteFinder:
    """Finds substitutes from one dataset for one batch. They depend only on the bad sample's random key."""

    def __init__(self, plan: Plan, judge: DatasetJudge, draft: BatchDraft, draw_extra_sample: DrawExtraSample) -> None:
        self._plan = plan
        self._judge = judge
        self._draft = draft
        self._draw_extra_sample = draw_extra_sample

    def replace_sample(self, key: int) -> None:
        rng = Random(derive_key("substitute", key))
        draft = self._draft
        choose = partial(self._plan.substitute, draft.planned, draft.epoch, self._judge.dataset_number, rng)
        try:
            self._add_first_good_sample(choose, rng)
        except _NoSubstitute:
            # Where a batch needs images of one size, there may be no good one of that size. The batch is then smaller.
            if not isinstance(self._plan, GroupedPlan):
                raise

    def fill_empty_batch(self, key: int) -> None:
        """All ranks must take equally many steps. So a batch without a good sample gets one of another size."""
        plan = self._plan
        assert isinstance(plan, GroupedPlan)
        rng = Random(derive_key("whole batch", key))
        self._add_first_good_sample(lambda attempt: plan.any_sample(self._judge.dataset_number, rng), rng)

    def _add_first_good_sample(self, choose: Callable[[int], int], rng: Random) -> None:
        """`choose` gives the index to try in each attempt."""
        judge = self._judge
        max_bad_samples = _tries_needed(judge.max_bad_ratio)
        problems: list[tuple[int, BadSample]] = []
        bad_count = 0
        for attempt in range(max_bad_samples + _MAX_REJECTED_SUBSTITUTES):
            index = choose(attempt)
            try:
                self._add(index, rng.getrandbits(62))
                return
            except BadSample as problem:
                problems.append((index, problem))
                if not isinstance(problem, Rejected):
                    bad_count += 1
            if len(problems) == max_bad_samples:
                judge.raise_if_too_bad(self._draft.epoch)
            if bad_count == max_bad_samples:
                break
        failures = [judge.describe_failure(index, problem) for index, problem in problems]
        counts = Counter(failure.reason for failure in failures)
        first_examples = {failure.reason: failure for failure in reversed(failures)}
        reason = describe_most_common_reason(counts, first_examples)
        raise _NoSubstitute(f"{judge.dataset.where}: {len(failures)} samples in a row were bad. {reason}")

    def _add(self, index: int, key: int) -> None:
        dataset = self._judge.dataset
        context = Context(key, self._draft.epoch, self._draft.planned.shape)
        self._judge.note_current_sample(index)
        after_head = dataset.run_head(dataset.records.read(index, context), context)
        self._draft.finish_and_add(dataset, index, after_head, context, self._draw_extra_sample)


def _tries_needed(max_bad_ratio: float) -> int:
    bad_share = min(max(max_bad_ratio, 0.5), 0.99)
    return math.ceil(math.log(_RISK_OF_FINDING_NO_SUBSTITUTE) / math.log(bad_share))
