"""Finding what is wrong with the polygons of one page, or with the cells of one table."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ppdata.base.context import Context
from ppdata.base.errors import BadSample
from ppdata.base.samples import Sample
from ppdata.commands.check.coordinates import Fit, check_coordinates
from ppdata.commands.check.observer import Observer
from ppdata.commands.check.problems import ALTERED, LOST, NOTICE, Finding
from ppdata.commands.check.text_sizes import TextSizes, measure_texts
from ppdata.datasets.base import Dataset
from ppdata.imaug.base import Operator
from ppdata.imaug.det.page_moves import ignore_counterclockwise_polygons
from ppdata.imaug.det.pages import as_polygons, training_polygons
from ppdata.imaug.table.labels import check_cells_match_tags
from ppdata.sources.exports.records import corners_of_box

TOO_SMALL_FIX = (
    "Crop to a larger size, cut large pages into tiles, or lower min_text_size, which DB has in MakeShrinkMap. "
    "`ppdata preview` shows ignored polygons in red."
)
IGNORED_FIX = "A polygon with the text ### or * is ignored. If you have no transcriptions, write any other text."
_NUMBERS_FOR_TWO_CORNERS = 4


class PageFacts(NamedTuple):
    """What one page adds to the judgment of its whole source."""

    polygons: int
    texts: int  # the polygons that are not ignored
    fit: Fit
    sizes: TextSizes | None  # None if there is no text, or if its size is unknown
    is_table: bool = False


def examine_page(dataset: Dataset, index: int, observer: Observer, page: Sample) -> tuple[PageFacts, list[Finding]]:
    polygons = as_polygons(page["polys"])
    is_marked = np.asarray(page["ignore_tags"], bool)
    fit = _fit_of(polygons, is_marked, dataset, observer)
    findings = list(fit.findings)
    # `training_polygons` changes its sample and its context, so it gets new ones.
    context = Context(0)
    _, is_ignored = training_polygons({"polys": polygons, "ignore_tags": is_marked}, context)
    if any(finding.effect == LOST for finding in findings):  # all else would only follow from that
        return PageFacts(len(polygons), int(np.count_nonzero(~is_marked)), fit, None), findings

    effect = ALTERED if dataset.is_training else NOTICE  # evaluation takes the polygons as they are
    for note in context.notes:
        findings.append(Finding(effect, note.reason, f"{note.amount} of {len(polygons)}", note.fix))
    text_count = int(np.count_nonzero(~is_ignored))
    sizes = None
    if text_count:
        later_operators = dataset.chain.operators[_position_after_page(dataset, observer) :]
        is_measured = ~_ignored_for_other_reasons_than_size(polygons, is_ignored, later_operators)
        if is_measured.any():
            sizes = measure_texts(page, is_measured, later_operators, dataset.shape, index)
    elif len(polygons) and is_marked.all():
        findings.append(Finding(NOTICE, "every polygon of the page is ignored", f"all {len(polygons)}", IGNORED_FIX))
    if sizes is not None and not sizes.is_ever_learned:
        detail = f"the highest text has {max(sizes.heights, default=0):.1f} pixels after the resize"
        findings.append(Finding(LOST, "every polygon of the page is too small", detail, TOO_SMALL_FIX))
    return PageFacts(len(polygons), text_count, fit, sizes), findings


def _ignored_for_other_reasons_than_size(
    polygons: np.ndarray, is_ignored: np.ndarray, operators: Sequence[Operator]
) -> np.ndarray:
    page: Sample = {"polys": polygons, "ignore_tags": is_ignored}
    if any(getattr(operator, "needs_clockwise_polygons", False) for operator in operators):
        ignore_counterclockwise_polygons(page, Context(0))  # The operator itself reports these.
    return page["ignore_tags"]


def _position_after_page(dataset: Dataset, observer: Observer) -> int:
    """The observer has counted only the operators that `check` runs. This counts all operators of the chain."""
    operators_done = dataset.chain.without_augmentation()[: observer.steps_before_page]
    for position, operator in enumerate(dataset.chain.operators):
        if operators_done and operator is operators_done[-1]:
            return position + 1
    return 0


def _fit_of(polygons: np.ndarray, is_ignored: np.ndarray, dataset: Dataset, observer: Observer) -> Fit:
    is_turned = not any(getattr(operator, "ignore_orientation", False) for operator in dataset.ops)
    content = observer.record.get("image")
    return check_coordinates(polygons, is_ignored, observer.image, content, is_turned, dataset.is_training)


def examine_table(dataset: Dataset, observer: Observer) -> tuple[PageFacts | None, list[Finding]]:
    """The encoder may be a checkout's, or there may be none. So this looks at the record itself."""
    cells = observer.record["cells"]
    try:
        check_cells_match_tags(observer.record["structure"], cells)
        cells_with_box = [cell for cell in cells if "bbox" in cell]
        has_no_tokens = np.array([not cell["tokens"] for cell in cells_with_box], bool)
        polygons = as_polygons([_corners_of(cell["bbox"]) for cell in cells_with_box])
    except BadSample as problem:
        return None, [Finding(LOST, problem.reason, problem.detail, problem.fix)]
    except (LookupError, TypeError, ValueError, AttributeError) as error:
        fix = "Give each cell its `tokens`, and a `bbox` of 4 or 8 numbers unless it is empty."
        return None, [Finding(LOST, "malformed table", f"{type(error).__name__}: {error}", fix)]
    if len(cells_with_box) and has_no_tokens.all():
        fix = "The box of a cell without `tokens` is not learned. Give these cells their text."
        return None, [Finding(ALTERED, "no cell with a box has tokens", f"{len(cells_with_box)} boxes", fix)]
    if observer.image is None:
        return None, []
    fit = _fit_of(polygons, has_no_tokens, dataset, observer)
    facts = PageFacts(len(polygons), int(np.count_nonzero(~has_no_tokens)), fit, None, is_table=True)
    return facts, list(fit.findings)


def _corners_of(box: list[float]) -> list[list[float]]:
    numbers = np.asarray(box, np.float64).ravel()
    if len(numbers) == _NUMBERS_FOR_TWO_CORNERS:
        return corners_of_box(*numbers.tolist())
    return numbers.reshape(4, 2).tolist()
