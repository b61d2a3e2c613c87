"""Following one sample through the loader's own operators."""

import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

from ppdata.assemble import Assembly
from ppdata.context import Context
from ppdata.datasets.base import Dataset
from ppdata.imaug.base import Operator
from ppdata.options import as_mapping
from ppdata.paths import resolve_path

READ = "read"


def trace(dataset: Dataset, index: int, context: Context, operators: Sequence[Operator]) -> Iterator[tuple[str, Any]]:
    """The sample as it is read, and after each operator, with that step's name."""
    source, own_index = dataset.source_of(index)
    context.draw_partner = partial(dataset.draw_partner, index, context.epoch)
    data = source.read(own_index, context)
    yield READ, data
    for operator in operators if isinstance(data, dict) else ():
        data = operator.apply(data, context)
        yield getattr(operator, "name", type(operator).__name__), data


def planned_samples(assembly: Assembly) -> Iterator[tuple[Dataset, int, Context]]:
    """The first epoch's, as the loader would take them."""
    plan = assembly.pipeline.plan
    for draw in (plan.draw(0, step) for step in range(plan.steps)):
        rows = [(row / len(own.indices), own, row) for own in draw.tickets for row in range(len(own.indices))]
        for _, tickets, row in sorted(rows, key=lambda entry: entry[0]):  # a mix's members interleaved
            yield (
                assembly.dataset.members[tickets.member],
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
