"""Finding the `data_dir` and the `strip_prefix` under which a label file's missing images exist."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from ppdata.base.errors import BadSample
from ppdata.base.urls import Url
from ppdata.commands.check.problems import LOST, Finding
from ppdata.commands.check.tally import SourceTally
from ppdata.datasets.base import Dataset
from ppdata.datasets.file_list import LabelFileOptions
from ppdata.sources.lines import Lines
from ppdata.sources.storage.path_repair import Repair, evenly_spread, find_repairs


def check_missing_images(dataset: Dataset, tallies: Sequence[SourceTally]) -> Iterator[tuple[str, Finding]]:
    settings = getattr(dataset, "settings", None)
    if not isinstance(settings, LabelFileOptions):
        return
    repairs_of_files = [_repairs_for(tally, settings) for tally in tallies]
    files_agree = all(repairs == repairs_of_files[0] for repairs in repairs_of_files)
    for tally, repairs in zip(tallies, repairs_of_files, strict=True):
        if not repairs:
            continue
        choices = "; or ".join(_describe(repair, settings) for repair in repairs)
        fix = f"In {dataset.where}, set {choices}."
        if len(repairs) > 1:
            fix += " These folders have different images of the same names, so look at them before you choose."
        if not files_agree:
            fix += " Its other label files need other settings, so give this file a dataset of its own in a mix."
        detail = f"{tally.missing_images} of {len(tally.source)} are missing, but files of those names are nearby"
        yield tally.source.name, Finding(LOST, "images in another folder", detail, fix)


def _repairs_for(tally: SourceTally, settings: LabelFileOptions) -> list[Repair]:
    file = tally.source.whole
    if not tally.missing_images or not isinstance(file, Lines) or not file.is_label_file:
        return []
    if isinstance(settings.data_dir, Url):  # Only local folders can be searched.
        return []
    names = []
    for index in evenly_spread(range(len(file))):
        with suppress(BadSample):
            names.append(file.listed_name(index))
    return find_repairs(names, Path(file.name), settings.data_dir, settings.strip_prefix)


def _describe(repair: Repair, settings: LabelFileOptions) -> str:
    if settings.strip_prefix and not repair.strip_prefix:
        return f"{repair}, and remove strip_prefix"
    return str(repair)
