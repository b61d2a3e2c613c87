"""The samples of the first epoch, one at a time, for `preview` and `profile`."""

from collections.abc import Iterator
from typing import NamedTuple

from ppdata.base.context import Context
from ppdata.datasets.base import Dataset
from ppdata.loader.assembly import LoaderParts


class PlannedSample(NamedTuple):
    """What `dataset.make_sample(index, context)` needs."""

    dataset: Dataset
    sample_index: int
    context: Context


def first_epoch_samples(parts: LoaderParts) -> Iterator[PlannedSample]:
    """The samples that the loader plans for the first epoch, with the random keys and shapes that it gives them.

    In a batch of a mix, the datasets take turns. So the first few samples already show every dataset.
    """
    plan = parts.batch_maker.plan
    for step in range(plan.steps):
        batch = plan.draw(0, step)
        # Each sample gets a place from 0 to 1 among the samples that its dataset gives to this batch.
        placed_samples: list[tuple[float, PlannedSample]] = []
        for part in batch.parts:
            dataset = parts.dataset.datasets[part.dataset_number]
            for row, index in enumerate(part.indices):
                context = Context(part.keys[row], epoch=0, shape=batch.shape)
                placed_samples.append((row / len(part.indices), PlannedSample(dataset, index, context)))
        placed_samples.sort(key=lambda placed: placed[0])
        for _, sample in placed_samples:
            yield sample
