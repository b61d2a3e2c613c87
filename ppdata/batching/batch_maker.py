"""From the number of a step to its batch."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from random import Random
from typing import Any, NamedTuple

from ppdata.base.context import Context
from ppdata.base.errors import BadSample, DataError
from ppdata.base.random_keys import derive_key, global_generators_preserved, seed_global_generators
from ppdata.base.report import Failure, Report
from ppdata.base.samples import Batch, FinishedSample
from ppdata.batching.collators import Collator
from ppdata.batching.current_sample import CurrentSample
from ppdata.batching.draft import BatchDraft, with_location
from ppdata.batching.extra_samples import (
    MIN_SAMPLES_TO_DRAW_FROM,
    DrawExtraSample,
    ExtraSamplesOfBatch,
    PlannedExtraSamples,
)
from ppdata.batching.fetching_ahead import ShardFetcher
from ppdata.batching.judge import DatasetJudge
from ppdata.batching.padding import pad_pages
from ppdata.batching.reading import RecordReader
from ppdata.batching.stack import Allocate, Mismatch, collate
from ppdata.batching.substitutes import SubstituteFinder
from ppdata.datasets.base import Dataset
from ppdata.datasets.page_hints import needs_page_hints
from ppdata.pixels.lazy.arrays import compute_all
from ppdata.sampling.plan import Plan, PlannedBatch, PlannedSamples
from ppdata.sampling.timetable import Timetable
from ppdata.sources.storage.read_ahead import ReadAhead

# A user's function from the list of samples to the batch.
CollateFunction = Callable[[list[Any]], Any]


class _StartedBatch(NamedTuple):
    """A planned batch whose reads may already be under way."""

    plan: Plan  # that made it
    planned: PlannedBatch
    readers: list[RecordReader]  # one for each dataset that the batch takes samples from
    extra_readers: list[RecordReader | None]  # for each of those, its planned extra samples, if it has any


class BatchMaker:
    """Makes any batch of any epoch. It keeps nothing that a batch depends on, so any process may make any batch."""

    def __init__(
        self,
        datasets: Sequence[Dataset],
        plan: Plan,
        max_bad_ratios: Sequence[float],
        collator: Collator | CollateFunction | None = None,
        excluded: Sequence[Failure] = (),
    ) -> None:
        """`excluded` are the samples that the plan leaves out of every epoch."""
        self.datasets = datasets
        self.timetable = Timetable(plan)  # restoring a state may replace it
        self.max_bad_ratios = max_bad_ratios
        self.excluded = excluded
        self.field_names: Sequence[str] = getattr(collator, "gives", ()) or datasets[0].chain.field_names
        self.current_sample = CurrentSample()
        self._collator = collator
        self._read_aheads = [ReadAhead(dataset.max_read_threads, needs_page_hints(dataset)) for dataset in datasets]
        self._shard_fetcher = ShardFetcher(datasets, plan)
        self._judges = [
            DatasetJudge(dataset, number, max_bad_ratios[number], excluded, self.current_sample)
            for number, dataset in enumerate(datasets)
        ]
        self._started: dict[tuple[int, int], _StartedBatch] = {}  # by epoch and step
        self._has_user_code = callable(collator) or any(dataset.has_user_code for dataset in datasets)

    @property
    def plan(self) -> Plan:
        return self.timetable.plan

    @property
    def waits_on_storage(self) -> bool:
        return any(read_ahead.starts_early for read_ahead in self._read_aheads)

    def start_reading(self, epochs_and_steps: Iterable[tuple[int, int]]) -> None:
        """Start the reads of the batches that will be made next."""
        self._started = {place: self._started.get(place) or self._start(*place) for place in epochs_and_steps}

    def make(self, epoch: int, step: int, allocate: Allocate) -> tuple[Batch | None, Report]:
        """The batch is None if all its samples are bad. That can happen only outside training."""
        started = self._started.pop((epoch, step), None) or self._start(epoch, step)
        draft = BatchDraft(started.planned, self._epoch_for_operators(epoch))
        first_key = started.planned.parts[0].keys[0]
        with global_generators_preserved(self._has_user_code):
            if self._has_user_code:  # a subclass of Operator should draw from context.rng, but it might use `random`
                seed_global_generators(Random(derive_key("batch", first_key)))
            for reader, extra_reader in zip(started.readers, started.extra_readers, strict=True):
                self._add_samples(draft, started.plan, reader, extra_reader, epoch)
            self.current_sample.clear()
            batch = self._collate(draft, allocate, first_key) if draft.samples else None
        draft.report.delivered = len(draft.samples)
        if step == 0 and self.plan.settings.rank == 0:  # so that they are reported once in each epoch
            draft.report.excluded += self.excluded
        return batch, draft.report

    def _epoch_for_operators(self, epoch: int) -> int:
        """Outside training, every epoch must give the same samples."""
        return epoch if self.plan.settings.training else 0

    def _start(self, epoch: int, step: int) -> _StartedBatch:
        plan, planned = self.timetable.draw(epoch, step)
        self._shard_fetcher.fetch_for(planned, self.timetable, epoch, step)
        epoch = self._epoch_for_operators(epoch)
        readers = []
        extra_readers = []
        for part in planned.parts:
            readers.append(self._start_reader(part, epoch, planned.shape))
            extra_reader = None
            if self._needs_planned_extra_samples(part):
                extra_reader = self._start_reader(plan.extra_samples_for(part), epoch, None)
            extra_readers.append(extra_reader)
        return _StartedBatch(plan, planned, readers, extra_readers)

    def _start_reader(self, part: PlannedSamples, epoch: int, shape: tuple[int, int] | None) -> RecordReader:
        contexts = [Context(key, epoch, shape) for key in part.keys]
        number = part.dataset_number
        return RecordReader(self.datasets[number], part, contexts, self._read_aheads[number], self.current_sample)

    def _needs_planned_extra_samples(self, part: PlannedSamples) -> bool:
        chain = self.datasets[part.dataset_number].chain
        if not chain.wants_extra_samples or len(part.indices) < MIN_SAMPLES_TO_DRAW_FROM:
            return False
        return not (chain.may_mix_within_a_batch and part.can_be_extra_samples)

    def _add_samples(
        self, draft: BatchDraft, plan: Plan, reader: RecordReader, extra_reader: RecordReader | None, epoch: int
    ) -> None:
        """Add the samples that the batch takes from one dataset."""
        planned = reader.planned
        judge = self._judges[planned.dataset_number]
        dataset = judge.dataset
        is_training = self.plan.settings.training
        failures_before = len(draft.report.failures)
        head_results, draw_extra_sample = self._prepare_extra_samples(dataset, plan, reader, extra_reader)
        substitutes = SubstituteFinder(plan, judge, draft, draw_extra_sample)
        for row, index in enumerate(planned.indices):
            context = reader.contexts[row]
            try:
                if head_results is None:
                    after_head = _run_head(dataset, reader, row)
                else:
                    judge.note_current_sample(index)
                    after_head = head_results.take(row)
                draft.finish_and_add(dataset, index, after_head, context, draw_extra_sample)
            except BadSample as problem:
                judge.report(draft.report, index, problem, epoch, is_replaced=is_training)
                if is_training:
                    substitutes.replace_sample(planned.keys[row])
        # Bad samples often lie together. So a bad batch is only a reason to look at the whole dataset.
        if len(draft.report.failures) - failures_before > judge.max_bad_ratio * len(planned.indices):
            judge.raise_if_too_bad(epoch)
        if is_training and not draft.samples:
            substitutes.fill_empty_batch(planned.keys[0])

    def _prepare_extra_samples(
        self, dataset: Dataset, plan: Plan, reader: RecordReader, extra_reader: RecordReader | None
    ) -> tuple["_HeadResults | None", DrawExtraSample]:
        """If the batch is its own source of extra samples, run the chain's head on all of its samples first."""
        planned = reader.planned
        draw_from_dataset = partial(dataset.draw_extra_sample, pick=partial(plan.pick, planned))
        if extra_reader is not None:
            run_head = partial(_run_head, dataset, extra_reader)
            return None, PlannedExtraSamples(dataset, extra_reader.planned.indices, run_head, draw_from_dataset).draw
        if not dataset.chain.wants_extra_samples or len(planned.indices) < MIN_SAMPLES_TO_DRAW_FROM:
            return None, draw_from_dataset
        head_results = _HeadResults(dataset, reader)
        good_samples = [(planned.indices[row], sample) for row, sample in head_results.samples.items()]
        return head_results, ExtraSamplesOfBatch(dataset, good_samples, draw_from_dataset).draw

    def _collate(self, draft: BatchDraft, allocate: Allocate, key: int) -> Batch:
        samples: list[Any] = draft.samples
        if callable(self._collator):
            seed_global_generators(Random(derive_key("collate", key)))
            return _as_arrays(self._collator([compute_all(sample) for sample in samples]))
        try:
            if self._collator is not None:
                return self._collator.arrange(samples, allocate)
            first_dataset, _ = draft.origins[0]
            pad_pages(samples, first_dataset.chain.field_names)
            batch = collate(samples, allocate)
        except Mismatch as error:
            raise DataError(
                f"{draft.locate(0)} and {draft.locate(error.row)} cannot share a batch: {error.problem}. "
                "Resize or pad them alike in `transforms`, set `collate_fn: PadCollator`, or set the batch size to 1."
            ) from None
        has_several_fields = isinstance(samples[0], list | tuple | dict)
        return batch if has_several_fields else [batch]


class _HeadResults:
    """All the samples that a batch takes from one dataset, after the head of its chain. Both dicts are by row."""

    def __init__(self, dataset: Dataset, reader: RecordReader) -> None:
        self.samples: dict[int, FinishedSample] = {}
        self._problems: dict[int, BadSample] = {}
        for row in range(len(reader.contexts)):
            try:
                self.samples[row] = _run_head(dataset, reader, row)
            except BadSample as problem:
                self._problems[row] = problem

    def take(self, row: int) -> FinishedSample:
        if row in self._problems:
            raise self._problems[row]
        return self.samples[row]


def _run_head(dataset: Dataset, reader: RecordReader, row: int) -> FinishedSample:
    try:
        return dataset.run_head(reader.take(row), reader.contexts[row])
    except DataError as error:
        raise with_location(error, dataset, reader.planned.indices[row]) from error.__cause__


def _as_arrays(batch: Any) -> Any:
    """A user's collate function may make tensors, and a tensor cannot leave a worker."""
    if isinstance(batch, list | tuple):
        return [_as_arrays(field) for field in batch]
    if isinstance(batch, dict):
        return {key: _as_arrays(field) for key, field in batch.items()}
    return batch.numpy() if hasattr(batch, "numpy") else batch
