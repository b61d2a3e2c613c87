"""The sources of one dataset, laid end to end."""

import traceback
from bisect import bisect_right
from collections.abc import Sequence
from itertools import accumulate

from ppdata.base.context import Context
from ppdata.base.errors import BadSample
from ppdata.base.report import Failure
from ppdata.base.samples import Record
from ppdata.sources.base import Source


class JoinedSources:
    """Numbers the records of several sources in one sequence.

    With sources of 3 and 5 records, index 4 is record 1 of the second source.
    """

    def __init__(self, sources: Sequence[Source]) -> None:
        self._sources = sources
        self._first_indices = [0, *accumulate(map(len, sources))]

    def __len__(self) -> int:
        return self._first_indices[-1]

    def source_of(self, index: int) -> tuple[Source, int]:
        """The source that has this record, and the record's index in that source."""
        number = bisect_right(self._first_indices, index) - 1
        return self._sources[number], index - self._first_indices[number]

    def read(self, index: int, context: Context) -> Record:
        # This repeats `source_of`, to save a call for each sample.
        number = bisect_right(self._first_indices, index) - 1
        return self._sources[number].read(index - self._first_indices[number], context)

    def locate(self, index: int) -> str:
        """Where a person finds the record, such as `labels.txt:12`."""
        source, index_in_source = self.source_of(index)
        return source.locate(index_in_source)

    def describe_failure(self, dataset_number: int, index: int, problem: BadSample) -> Failure:
        source, _ = self.source_of(index)
        trace = ""
        if problem.__cause__:  # an exception in a user's code
            trace = "".join(traceback.format_exception(problem.__cause__))
        location = self.locate(index)
        return Failure(dataset_number, index, source.name, location, problem.reason, problem.detail, problem.fix, trace)
