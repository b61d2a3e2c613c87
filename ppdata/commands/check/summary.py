"""The numbers that describe one mode's data. The dicts here are printed as they are by `check --json`."""

from collections import Counter
from collections.abc import Sequence
from typing import TypedDict

import numpy as np

from ppdata.commands.check.problems import LOST, Problem
from ppdata.commands.check.tally import SourceTally
from ppdata.loader.assembly import LoaderParts
from ppdata.sampling.plan import Plan
from ppdata.sources.base import Source

_HISTOGRAM_BINS = 12
_MAX_STEPS_TO_COUNT = 3000  # this many batches are enough to see each dataset's share of a mix


class Distribution(TypedDict, total=False):
    """How some values are spread. It is empty if there are no values."""

    min: float
    median: float
    p95: float  # 95% of the values are at most this large
    max: float
    edges: list[float]  # of the histogram's bins, so there is one more edge than there are counts
    counts: list[int]


class SourceSummary(TypedDict):
    """How many samples one label file or LMDB has, and how many of them would be lost."""

    name: str
    samples: int
    lost: int


class DatasetSummary(TypedDict):
    """How much an epoch takes from one dataset."""

    share: float  # of all samples of the epoch
    drawn_per_epoch: int
    sources: list[SourceSummary]


class PolygonCounts(TypedDict):
    """The polygons of all pages. For a table, these are the boxes of its cells."""

    labeled: int
    ignored: int  # by their text, or because they are malformed
    too_small: int  # after the resize, in one random draw for each page


class Summary(TypedDict):
    """One mode, as one rank would load it."""

    batches: int
    not_reached: int  # the samples that are left over, because they do not fill a batch
    members: list[DatasetSummary]  # one for each dataset of a mix
    label_lengths: Distribution
    aspect_ratios: Distribution
    polygons: PolygonCounts
    text_heights: Distribution  # in pixels, after the resize
    image_tokens: Distribution  # for PaddleOCR-VL
    image_tokens_by_sample: dict[str, int]  # by `file:line`
    label_orders: dict[str, str]  # `logical`, `visual` or `unknown`, for each source that has right-to-left labels


def summarize(parts: LoaderParts, problems: list[Problem], tallies: Sequence[SourceTally]) -> Summary:
    lengths = np.concatenate([tally.lengths for tally in tallies])
    aspect_ratios = np.concatenate([tally.aspect_ratios for tally in tallies])
    image_tokens = _image_tokens_by_sample(tallies)
    plan = parts.batch_maker.plan
    has_image = aspect_ratios > 0
    # If the image was read, then a length of 0 is real, as on a page without text.
    has_length = has_image | (lengths > 0)
    return {
        "batches": plan.steps,
        "not_reached": plan.dropped,
        "members": _summarize_datasets(parts, problems),
        "label_lengths": _distribution_of(lengths[has_length]),
        "aspect_ratios": _distribution_of(aspect_ratios[has_image]),
        "polygons": {
            "labeled": sum(tally.polygons for tally in tallies),
            "ignored": sum(tally.polygons - tally.texts for tally in tallies),
            "too_small": sum(tally.too_small for tally in tallies),
        },
        "text_heights": _distribution_of(np.concatenate([tally.text_heights for tally in tallies])),
        "image_tokens": _distribution_of(np.array(list(image_tokens.values()))),
        "image_tokens_by_sample": image_tokens,
        "label_orders": {tally.source.name: tally.order.order for tally in tallies if tally.right_to_left_labels},
    }


def _image_tokens_by_sample(tallies: Sequence[SourceTally]) -> dict[str, int]:
    counts = {}
    for tally in tallies:
        for index in np.flatnonzero(tally.image_tokens).tolist():
            counts[tally.source.locate(index)] = tally.image_tokens[index]
    return counts


def _summarize_datasets(parts: LoaderParts, problems: list[Problem]) -> list[DatasetSummary]:
    plan = parts.batch_maker.plan
    counted_steps = min(plan.steps, _MAX_STEPS_TO_COUNT)
    drawn = _count_drawn_samples(plan, counted_steps)
    lost = _count_lost_samples(problems)
    summaries = []
    for number, dataset in enumerate(parts.dataset.datasets):
        sources = [
            SourceSummary(name=source.name, samples=len(source), lost=lost[source]) for source in dataset.sources
        ]
        share = drawn[number] / drawn.total()
        drawn_per_epoch = round(drawn[number] * plan.steps / counted_steps)
        summaries.append(DatasetSummary(share=share, drawn_per_epoch=drawn_per_epoch, sources=sources))
    return summaries


def _count_drawn_samples(plan: Plan, steps: int) -> Counter[int]:
    """How many samples the first batches take from each dataset, by the dataset's number."""
    counts: Counter[int] = Counter()
    for step in range(steps):
        for part in plan.draw(0, step).parts:
            counts[part.dataset_number] += len(part.indices)
    return counts


def _count_lost_samples(problems: list[Problem]) -> Counter[Source]:
    # This is a set, because one sample may have several problems.
    lost_samples = {(problem.dataset, problem.sample_index) for problem in problems if problem.finding.effect == LOST}
    counts: Counter[Source] = Counter()
    for dataset, index in lost_samples:
        source, _ = dataset.records.source_of(index)
        counts[source] += 1
    return counts


def _distribution_of(values: np.ndarray) -> Distribution:
    if len(values) == 0:
        return {}
    if not np.issubdtype(values.dtype, np.integer):
        values = values.astype(float).round(2)  # NumPy cannot make bins if the values differ only by rounding errors
    lowest, median, p95, highest = _rounded(np.percentile(values, [0, 50, 95, 100], method="nearest"))
    edges = _bin_edges(values)
    counts, _ = np.histogram(values, edges)
    return Distribution(min=lowest, median=median, p95=p95, max=highest, edges=_rounded(edges), counts=counts.tolist())


def _bin_edges(values: np.ndarray) -> np.ndarray:
    if not np.issubdtype(values.dtype, np.integer):
        return np.histogram_bin_edges(values, _HISTOGRAM_BINS)
    # Whole numbers get whole edges. Otherwise some bins would cover more lengths than others.
    bin_width = int(np.ptp(values)) // _HISTOGRAM_BINS + 1
    return np.arange(values.min(), values.max() + bin_width + 1, bin_width)


def _rounded(values: np.ndarray) -> list[float]:
    return values.astype(float).round(2).tolist()
