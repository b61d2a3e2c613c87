"""What the loader and a worker send to each other.

A batch's *number* counts on across epochs. With 100 steps in an epoch, step 5 of epoch 2 is batch 205.
"""

import pickle
import traceback
from typing import NamedTuple, NoReturn

from ppdata.base.errors import PpdataError, WorkerError
from ppdata.base.report import Report
from ppdata.base.samples import Batch


class Block(NamedTuple):
    """A place in a worker's shared memory, in bytes."""

    offset: int
    size: int


class Request(NamedTuple):
    """Asks for one batch. If batches are very quick to make, it asks for several, since a message takes time too."""

    batch_numbers: list[int]
    released_blocks: list[Block]  # the caller has dropped the arrays in these, so the worker may use them again


class SentError(NamedTuple):
    """An exception in a form that can leave a worker."""

    error: Exception
    trace: str  # empty for ppdata's own errors, whose message says all

    def raise_here(self) -> NoReturn:
        cause = WorkerError(f"In a worker:\n{self.trace}") if self.trace else None
        raise self.error from cause


Result = tuple[Batch | None, Report] | SentError


class Answer(NamedTuple):
    results: list[Result]  # one for each batch of the request
    seconds_for_a_batch: float
    waits_on_storage: bool


def prepare_to_send(error: Exception) -> SentError:
    """The exception keeps its type, unless it cannot be pickled."""
    trace = "" if isinstance(error, PpdataError) else "".join(traceback.format_exception(error))
    try:
        return SentError(pickle.loads(pickle.dumps(error)), trace)
    except Exception:
        return SentError(WorkerError(f"{type(error).__name__}: {error}"), trace)
