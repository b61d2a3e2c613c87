"""Reading the records of one batch. On slow storage, the reads start before the batch is needed."""

from typing import cast

from ppdata.base.context import Context
from ppdata.base.samples import Record
from ppdata.batching.current_sample import CurrentSample
from ppdata.datasets.base import Dataset
from ppdata.datasets.page_hints import PageHints, ask_for_image_files
from ppdata.sampling.plan import PlannedSamples
from ppdata.sources.storage.read_ahead import ReadAhead


class RecordReader:
    """The records that one batch takes from one dataset. A row is a sample's place among those."""

    def __init__(
        self,
        dataset: Dataset,
        planned: PlannedSamples,
        contexts: list[Context],
        read_ahead: ReadAhead,
        current_sample: CurrentSample,
    ) -> None:
        self.planned = planned
        self.contexts = contexts
        self._dataset = dataset
        self._current_sample = current_sample
        self._reading = None
        self._hints = None
        if read_ahead.gives_page_hints:
            self._hints = PageHints(dataset, planned.indices)
        elif dataset.max_read_threads > 0:
            self._reading = read_ahead.start(self._read_or_give_error, len(contexts), self._announce)
            if read_ahead.wants_file_hints:
                ask_for_image_files(dataset, planned.indices)

    def take(self, row: int) -> Record:
        """The row's record. It waits for a read that is under way, and otherwise reads now."""
        self._current_sample.set(self.planned.dataset_number, self.planned.indices[row])
        if self._hints is not None:
            self._hints.ask_for_values()
            self._hints = None
        result = None if self._reading is None else self._reading.take(row)
        if result is None:
            return self._dataset.records.read(self.planned.indices[row], self.contexts[row])
        if isinstance(result, Exception):
            raise result
        return cast("Record", result)

    def _read_or_give_error(self, row: int) -> Record | Exception:
        """This may run on another thread. Its error is raised later, when it is that sample's turn."""
        try:
            return self._dataset.records.read(self.planned.indices[row], self.contexts[row])
        except Exception as error:
            return error

    def _announce(self, row: int) -> None:
        self._current_sample.set(self.planned.dataset_number, self.planned.indices[row])
