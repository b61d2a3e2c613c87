"""Following one sample through the loader's own operators."""

import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

from ppdata.base.context import Context
from ppdata.base.options import as_mapping
from ppdata.datasets.base import Dataset
from ppdata.examples.paths import resolve_path
from ppdata.imaug.base import Operator
from ppdata.loader.assembly import LoaderParts

READ = "read"


def trace(dataset: Dataset, index: int, context: Context, operators: Sequence[Operator]) -> Iterator[tuple[str, Any]]:
    """The sample as it is read, and after each operator, with that step's name."""
    source, own_index = dataset.records.source_of(index)
    context.draw_extra_sample = partial(dataset.draw_extra_sample, index, context.epoch)
    data = source.read(own_index, context)
    yield READ, data
    for operator in operators if isinstance(data, dict) else ():
        data = operator.apply(data, context)
        yield operator.step_name, data


def planned_samples(assembly: LoaderParts) -> Iterator[tuple[Dataset, int, Context]]:
    """The first epoch's, as the loader would take them."""
    plan = assembly.batch_maker.plan
    for draw in (plan.draw(0, step) for step in range(plan.steps)):
        rows = [(row / len(own.indices), own, row) for own in draw.parts for row in range(len(own.indices))]
        for _, tickets, row in sorted(rows, key=lambda entry: entry[0]):  # a mix's members interleaved
            yield (
                assembly.dataset.datasets[tickets.dataset_number],
                tickets.indices[row],
                Context(tickets.keys[row], 0, draw.shape),
            )


@contextmanager
def leaving_no_dictionary(config: Mapping[str, Any]) -> Iterator[dict[str, Any]]:
    """A dictionary that is built from data outlasts changes to that data, so only a real run may leave one."""
    settings = as_mapping(config.get("Global"), "Global")
    with tempfile.TemporaryDirectory() as folder:
        path = settings.get("character_dict_path")
        if settings.get("build_dict") and path and not resolve_path(path).exists():
            settings["character_dict_path"] = Path(folder, "dictionary")
        yield {**config, "Global": settings}
