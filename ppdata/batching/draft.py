"""A batch while its samples are being made."""

from functools import partial

from ppdata.base.context import Context
from ppdata.base.errors import DataError, StorageError
from ppdata.base.report import Report
from ppdata.base.samples import FinishedSample
from ppdata.batching.extra_samples import DrawExtraSample
from ppdata.datasets.base import Dataset
from ppdata.sampling.plan import PlannedBatch


class BatchDraft:
    """The finished samples so far, where each came from, and the report on what went wrong."""

    def __init__(self, planned: PlannedBatch, epoch: int) -> None:
        self.planned = planned
        self.epoch = epoch  # as operators see it, and so 0 outside training
        self.samples: list[FinishedSample] = []
        self.origins: list[tuple[Dataset, int]] = []
        self.report = Report(repeated=planned.repeated)

    def finish_and_add(
        self,
        dataset: Dataset,
        index: int,
        after_head: FinishedSample,
        context: Context,
        draw_extra_sample: DrawExtraSample,
    ) -> None:
        """Run the tail of the chain, and add the sample. A bad sample raises `BadSample`, and adds nothing."""
        if dataset.chain.wants_extra_samples:
            context.draw_extra_sample = partial(draw_extra_sample, index, self.epoch)
        try:
            self.samples.append(dataset.run_tail(after_head, context))
        except DataError as error:
            raise with_location(error, dataset, index) from error.__cause__
        self.origins.append((dataset, index))
        for note in context.notes:
            self.report.notes.append((dataset.records.locate(index), note))

    def locate(self, row: int) -> str:
        dataset, index = self.origins[row]
        return dataset.records.locate(index)


def with_location(error: DataError, dataset: Dataset, index: int) -> DataError:
    kind = StorageError if isinstance(error, StorageError) else DataError
    return kind(f"{dataset.records.locate(index)}: {error}")
