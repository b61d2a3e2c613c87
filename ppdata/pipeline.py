"""From a step's number to its batch."""

import math
from collections import Counter
from collections.abc import Callable, Iterable, MutableSequence, Sequence
from copy import deepcopy
from functools import partial
from random import Random
from typing import Any

from ppdata.collate.collators import Collator
from ppdata.collate.padding import pad_pages
from ppdata.collate.stack import Allocate, Mismatch, collate
from ppdata.context import Context, Sample
from ppdata.datasets.base import Dataset
from ppdata.errors import BadSample, DataError, Rejected
from ppdata.imaug.deferred import compute_all
from ppdata.judge import DatasetJudge
from ppdata.read_ahead import ReadAhead, Reading
from ppdata.report import Failure, Report, commonest
from ppdata.rng import derive_key, global_generators_preserved, seed_global_generators
from ppdata.sampling.grouped import GroupedPlan
from ppdata.sampling.plan import Plan, Tickets

# With fewer, a batch's lines would be mostly made of each other.
_MIN_PARTNERS_IN_BATCH = 4
_PARTNER_TRIES = 4
_MAX_REJECTED_SUBSTITUTES = 1000  # a user's operator may reject most samples by chance
NO_SAMPLE = -1


class Pipeline:
    """Holds nothing that a batch depends on, so any process may make any batch."""

    def __init__(
        self,
        members: Sequence[Dataset],
        plan: Plan,
        bad_ratios: Sequence[float],
        collate_fn: Collator | Callable[[list[Any]], Any] | None = None,
        excluded: Sequence[Failure] = (),
    ) -> None:
        self.members = members
        self.plan = plan
        self.bad_ratios = bad_ratios
        self.collate_fn = collate_fn
        self.excluded = excluded
        self.read_aheads = [ReadAhead() for _ in members]
        self.field_names = getattr(collate_fn, "gives", ()) or members[0].chain.field_names
        # The member and index in hand. A worker shares these cells, so that a sample that kills it can be named.
        self.in_hand: MutableSequence[int] = [NO_SAMPLE, 0]
        self.judges = [
            DatasetJudge(dataset, member, bad_ratios[member], excluded, partial(self.take_in_hand, member))
            for member, dataset in enumerate(members)
        ]
        self._started: dict[tuple[int, int], _Job] = {}
        self._has_user_code = callable(collate_fn) or any(member.has_user_code for member in members)

    @property
    def waits_on_storage(self) -> bool:
        return any(read_ahead.is_slow for read_ahead in self.read_aheads)

    def take_in_hand(self, member: int, index: int) -> None:
        self.in_hand[0], self.in_hand[1] = member, index

    def start_reading(self, positions: Iterable[tuple[int, int]]) -> None:
        """For the epochs and steps that will run next."""
        self._started = {position: self._started.get(position) or _Job(self, *position) for position in positions}

    def run(self, epoch: int, step: int, allocate: Allocate) -> tuple[Any, Report]:
        """The batch, as NumPy arrays, or None if all its samples are left out."""
        job = self._started.pop((epoch, step), None) or _Job(self, epoch, step)
        with global_generators_preserved(self._has_user_code):
            job.load()
            self.in_hand[0] = NO_SAMPLE
            if step == 0 and self.plan.order.rank == 0:
                job.report.excluded += self.excluded
            job.report.delivered = len(job.samples)
            return (self._collate(job, allocate) if job.samples else None), job.report

    def _collate(self, job: "_Job", allocate: Allocate) -> Any:
        if callable(self.collate_fn):
            seed_global_generators(Random(derive_key("collate", job.draw.tickets[0].keys[0])))
            return _as_arrays(self.collate_fn([compute_all(sample) for sample in job.samples]))
        try:
            if self.collate_fn:
                return self.collate_fn.arrange(job.samples, allocate)
            pad_pages(job.samples, self.members[job.origins[0][0]].chain.field_names)
            batch = collate(job.samples, allocate)
        except Mismatch as error:
            first, other = (
                self.members[member].locate(index) for member, index in (job.origins[0], job.origins[error.row])
            )
            raise DataError(
                f"{first} and {other} cannot share a batch: {error.problem}. "
                "Resize or pad them alike in `transforms`, or set the batch size to 1."
            ) from None
        return batch if isinstance(job.samples[0], list | tuple | dict) else [batch]


class _Job:
    """One batch in the making. Slow reads start at once."""

    def __init__(self, pipeline: Pipeline, epoch: int, step: int) -> None:
        self.pipeline = pipeline
        self.draw = pipeline.plan.draw(epoch, step)
        self.epoch = epoch if pipeline.plan.order.training else 0
        self._pass_number = epoch  # unlike `epoch`, it also counts outside training
        self.samples: list[Any] = []
        self.origins: list[tuple[int, int]] = []
        self.report = Report(repeated=self.draw.repeated)
        self._parts = [self._start(tickets) for tickets in self.draw.tickets]

    def load(self) -> None:
        for part in self._parts:
            self._load(*part)

    def _start(self, tickets: Tickets) -> tuple[Tickets, list[Context], Reading]:
        dataset = self.pipeline.members[tickets.member]
        contexts = [Context(key, self.epoch, self.draw.shape) for key in tickets.keys]
        if dataset.sources[0].keys is None:  # a user's dataset may not be safe on threads
            return tickets, contexts, Reading({})

        def read(row: int) -> Any:
            try:
                return dataset.read(tickets.indices[row], contexts[row])
            except Exception as error:  # raised in the sample's turn
                return error

        def take_in_hand(row: int) -> None:
            self.pipeline.take_in_hand(tickets.member, tickets.indices[row])

        reading = self.pipeline.read_aheads[tickets.member].start(read, len(contexts), take_in_hand)
        return tickets, contexts, reading

    def _load(self, tickets: Tickets, contexts: list[Context], reading: Reading) -> None:
        member = tickets.member
        dataset = self.pipeline.members[member]
        in_hand = self.pipeline.in_hand
        in_hand[0] = member
        failures_before = len(self.report.failures)
        begun: list[Any] = [None] * len(contexts)
        draw_partner = dataset.draw_partner
        if dataset.chain.wants_partners and tickets.is_uniform and len(contexts) >= _MIN_PARTNERS_IN_BATCH:
            for row, index in enumerate(tickets.indices):
                in_hand[1] = index
                try:
                    begun[row] = dataset.begin(index, contexts[row], reading.take(row))
                except BadSample as problem:
                    begun[row] = problem
            draw_partner = _Partners(dataset, tickets.indices, begun).draw

        for row, (index, context, data) in enumerate(zip(tickets.indices, contexts, begun, strict=True)):
            in_hand[1] = index
            try:
                if isinstance(data, BadSample):
                    raise data
                self._add(member, index, context, draw_partner, data, reading.take(row))
            except BadSample as problem:
                self._report(member, index, problem)
                if self.pipeline.plan.order.training:
                    self._substitute(member, context, draw_partner)
        # Bad samples often lie together, so a bad batch is only a reason to look at the whole dataset.
        if len(self.report.failures) - failures_before > self.pipeline.bad_ratios[member] * len(contexts):
            self.pipeline.judges[member].raise_if_too_bad(self._pass_number)
        if self.pipeline.plan.order.training and not self.samples:
            self._replace_whole_batch(member, contexts[0], draw_partner)

    def _report(self, member: int, index: int, problem: BadSample) -> None:
        failure = self.pipeline.members[member].failure(member, index, problem)
        if not self.pipeline.judges[member].is_by_chance(index, problem, self._pass_number):
            self.report.failures.append(failure)
            return
        self.report.rejected_by_chance += 1
        if not self.pipeline.plan.order.training:  # nothing takes its place, so the score lacks this sample
            self.report.excluded.append(failure)

    def _add(
        self, member: int, index: int, context: Context, draw_partner: Any, data: Any = None, record: Any = None
    ) -> None:
        dataset = self.pipeline.members[member]
        if dataset.chain.wants_partners:
            context.draw_partner = partial(draw_partner, index, self.epoch)
        try:
            self.samples.append(
                dataset.finish(dataset.begin(index, context, record) if data is None else data, context)
            )
        except DataError as error:
            raise DataError(f"{dataset.locate(index)}: {error}") from error.__cause__
        self.origins.append((member, index))
        for note in context.notes:
            self.report.notes.append((dataset.locate(index), note))

    def _substitute(self, member: int, context: Context, draw_partner: Any) -> None:
        """Put a good sample in the place of a bad one."""
        plan = self.pipeline.plan
        rng = Random(derive_key("substitute", context.key or 0))
        choose = partial(plan.substitute, self.draw, self.epoch, member, rng)
        failures = self._add_first_good(member, choose, rng, draw_partner)
        # Where a batch needs images of one size, there may be no good one of that size. The batch is then smaller.
        if failures and not isinstance(plan, GroupedPlan):
            raise _no_substitute(self.pipeline.members[member], failures)

    def _replace_whole_batch(self, member: int, context: Context, draw_partner: Any) -> None:
        """Ranks must take equally many steps, so a batch without a good sample gets one of another size."""
        plan = self.pipeline.plan
        assert isinstance(plan, GroupedPlan)
        rng = Random(derive_key("whole batch", context.key or 0))
        if failures := self._add_first_good(member, lambda attempt: plan.any_sample(member, rng), rng, draw_partner):
            raise _no_substitute(self.pipeline.members[member], failures)

    def _add_first_good(
        self, member: int, choose: Callable[[int], int], rng: Random, draw_partner: Any
    ) -> list[Failure]:
        """Try the samples that `choose` gives for each attempt. Returns their failures if none of them was good."""
        tries = _tries_for(self.pipeline.bad_ratios[member])
        problems: list[tuple[int, BadSample]] = []
        bad_count = 0
        for attempt in range(tries + _MAX_REJECTED_SUBSTITUTES):
            index = choose(attempt)
            self.pipeline.take_in_hand(member, index)
            try:
                self._add(member, index, Context(rng.getrandbits(62), self.epoch, self.draw.shape), draw_partner)
                return []
            except BadSample as problem:
                problems.append((index, problem))
                if not isinstance(problem, Rejected):
                    bad_count += 1
            if len(problems) == tries:
                self.pipeline.judges[member].raise_if_too_bad(self._pass_number)
            if bad_count == tries:
                break
        return [self.pipeline.members[member].failure(member, index, problem) for index, problem in problems]


def _no_substitute(dataset: Dataset, failures: list[Failure]) -> DataError:
    counts = Counter(failure.reason for failure in failures)
    examples = {failure.reason: failure for failure in reversed(failures)}
    return DataError(f"{dataset.where}: {len(failures)} samples in a row were bad. {commonest(counts, examples)}")


class _Partners:
    """Partners from among the images that a batch has decoded anyway."""

    def __init__(self, dataset: Dataset, indices: list[int], begun: list[Any]) -> None:
        self._dataset = dataset
        # Our operators replace a sample's values, but a user's may write into them.
        snapshot = deepcopy if dataset.has_user_code else dict
        self._good = [
            (index, snapshot(data)) for index, data in zip(indices, begun, strict=True) if isinstance(data, dict)
        ]

    def draw(self, index: int, epoch: int, rng: Random) -> Sample | None:
        for _ in range(_PARTNER_TRIES if len(self._good) >= _MIN_PARTNERS_IN_BATCH else 0):
            other, partner = self._good[int(rng.random() * len(self._good))]
            if other != index:
                return partner
        return self._dataset.draw_partner(index, epoch, rng)


def _as_arrays(batch: Any) -> Any:
    """A user's collator may make tensors, which cannot leave a worker."""
    if isinstance(batch, list | tuple):
        return list(map(_as_arrays, batch))
    if isinstance(batch, dict):
        return {key: _as_arrays(field) for key, field in batch.items()}
    return batch.numpy() if hasattr(batch, "numpy") else batch


def _tries_for(bad_ratio: float) -> int:
    """Enough that a dataset within its limit runs out of substitutes less than once in 10^12 times."""
    return math.ceil(math.log(1e-12) / math.log(min(max(bad_ratio, 0.5), 0.99)))
