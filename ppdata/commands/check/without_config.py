"""Checking a label file, an LMDB or an export by itself. It gets the few operators that any config would have."""

from collections.abc import Iterator, Sequence
from contextlib import suppress

from ppdata.base.context import Context
from ppdata.base.errors import BadSample
from ppdata.base.samples import Sample
from ppdata.commands.check.summary import Summary
from ppdata.datasets.base import Dataset
from ppdata.datasets.section import DatasetOptions, Placement
from ppdata.imaug.base import Operator
from ppdata.imaug.common.decode import DecodeImage
from ppdata.imaug.create import AnyOperator
from ppdata.imaug.det.pages import DetLabelEncode, is_page_label
from ppdata.loader.assembly import ONE_RANK, LoaderParts, assemble
from ppdata.loader.settings import LoaderOptions
from ppdata.sources.base import Source
from ppdata.sources.storage.path_repair import evenly_spread

MODE_WITHOUT_CONFIG = "Data"


def parts_for(sources: Sequence[Source]) -> LoaderParts:
    dataset = _DatasetWithoutConfig(sources, DatasetOptions(), {}, Placement(sources[0].name))
    settings = LoaderOptions(batch_size_per_card=1, max_bad_ratio=1)
    parts = assemble(dataset, "Train", settings, sampler=None, seed=0, ranks=ONE_RANK)
    return parts._replace(mode=MODE_WITHOUT_CONFIG)


def unchecked_without_config(summary: Summary, dataset: Dataset) -> Iterator[str]:
    if _has_prompts(dataset):
        yield "whether an image is in both Train and Eval. That needs a config (-c)."
        return
    if any(isinstance(operator, DetLabelEncode) for operator in dataset.ops):
        yield "whether the text is too small after the resize. That needs a config (-c)."
    else:
        yield "whether the dictionary has all characters, and whether a label is too long. That needs a config (-c)."
    if summary["label_orders"]:
        yield "whether the order of the right-to-left labels is the one in label_order. That needs a config (-c)."
    yield "whether an image is in both Train and Eval. That needs a config (-c)."


class _DatasetWithoutConfig(Dataset):
    def complete_operators(self, operators: list[AnyOperator]) -> list[AnyOperator]:
        has_tables = "structure" in (self.sources[0].keys or ())
        if has_tables or _has_prompts(self):
            return [DecodeImage()]
        if _has_pages(self.sources):
            return [DecodeImage(), DetLabelEncode()]
        return [DecodeImage(), _RequireText()]


class _RequireText(Operator):
    """Refuses the labels that every encoder of text would refuse."""

    def apply(self, sample: Sample, context: Context) -> Sample:
        label = sample["label"]
        if isinstance(label, str) and not label.strip():
            raise BadSample("empty label", fix="Give the image a label, or remove the sample.")
        if is_page_label(label) and label.strip() != "[]":
            raise BadSample("polygons among texts", f"{label!r:.120}", "Keep pages and words in separate files.")
        return sample


def _has_prompts(dataset: Dataset) -> bool:
    return "prompt" in (dataset.sources[0].keys or ())


def _has_pages(sources: Sequence[Source]) -> bool:
    """A label that starts as a list of objects counts too, so that malformed pages are not taken for texts."""
    labels = []
    for source in sources:
        for index in evenly_spread(range(len(source))):
            with suppress(BadSample):
                labels.append(source.label(index))
    pages = [label for label in labels if is_page_label(label) or str(label).lstrip('" ').startswith("[{")]
    return 2 * len(pages) > len(labels)
