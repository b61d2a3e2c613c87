"""Finding the faults that show only in a whole label file."""

from collections.abc import Iterator, Sequence
from statistics import median

from ppdata.commands.check.coordinates import ENLARGED_FIX, PERCENT, STRONG_GAIN, WEAK_GAIN, WRONG_SCALE
from ppdata.commands.check.missing_images import check_missing_images
from ppdata.commands.check.pages import IGNORED_FIX, TOO_SMALL_FIX
from ppdata.commands.check.problems import ALTERED, LOST, NOTICE, Finding
from ppdata.commands.check.tally import SourceTally
from ppdata.commands.check.vl import check_vl_file
from ppdata.datasets.base import Dataset
from ppdata.datasets.label_order import advise_on_labels
from ppdata.imaug.rec.label_order import find_line_encoder
from ppdata.loader.assembly import LoaderParts
from ppdata.text.direction import advise_on_order

_NEARLY_ALL = 0.9
_MOST = 0.5
_MIN_PAGES_FOR_WEAK_GAINS = 10
# Pages with small or faint text often gain nothing. So a few pages with a strong gain are enough.
_MIN_PAGES_WITH_STRONG_GAINS = 3
_MIN_SHARE_WITH_STRONG_GAINS = 0.25
_MIN_TEXTS_FOR_PERCENT = 10  # fewer texts may all lie in the top left corner by chance
_MIN_TEXTS_FOR_A_FACTOR = 4
_MIN_SAMPLES_FOR_ONE_LABEL = 10
_MIN_READABLE_HEIGHT = 4  # in pixels


def check_whole_sources(dataset: Dataset, tallies: Sequence[SourceTally]) -> Iterator[tuple[str, Finding]]:
    """Give each finding with the name of its file."""
    yield from check_missing_images(dataset, tallies)
    for tally in tallies:
        for fault in check_vl_file(tally.source):
            yield tally.source.name, fault
        for finding in (_check_ignored(tally), _check_scale(tally), _check_sizes(tally), _check_order(dataset, tally)):
            if finding is not None:
                yield tally.source.name, finding
    if finding := _check_has_polygons(dataset, tallies):
        yield dataset.where, finding


def check_labels_differ(parts: LoaderParts, tallies: Sequence[SourceTally]) -> Iterator[tuple[str, Finding]]:
    """`tallies` are those of a whole mode, because one file or one dataset of a mix may well have only one class."""
    count = sum(tally.text_labels for tally in tallies)
    label_hashes = {label_hash for tally in tallies for label_hash in tally.first_label_hashes}
    has_other_samples = count < sum(len(tally.lengths) for tally in tallies)
    if count < _MIN_SAMPLES_FOR_ONE_LABEL or len(label_hashes) > 1 or has_other_samples:
        return
    may_get_other_labels = any(dataset.has_user_code for dataset in parts.dataset.datasets)
    effect = LOST if parts.mode == "Train" and not may_get_other_labels else NOTICE
    fix = "Give each image its own text. An export may have put a class, such as `text`, in the place of the texts."
    yield tallies[0].source.name, Finding(effect, "all labels are the same", f"in all {count} samples", fix)


def _check_has_polygons(dataset: Dataset, tallies: Sequence[SourceTally]) -> Finding | None:
    """This looks at all files together, since one file may hold only pages without text, as backgrounds."""
    pages = sum(tally.pages for tally in tallies)
    if not pages or any(tally.polygons for tally in tallies):
        return None
    if any(tally.has_tables for tally in tallies):
        # A table without boxes still has its structure and its texts. One that comes from OTSL never has more.
        needs_boxes = any(step.step_name == "TableBoxEncode" for step in dataset.chain.operators)
        effect = LOST if needs_boxes else NOTICE
        fix = "A model that predicts the cells' boxes, such as SLANet, needs a `bbox` for each cell with a text."
        return Finding(effect, "no cell has a box", f"in all {pages} tables", fix)
    fix = "Give the pages their polygons. If they only show backgrounds, list them beside a file with text."
    return Finding(LOST, "no page has a polygon", f"all {pages} pages are empty", fix)


def _check_ignored(tally: SourceTally) -> Finding | None:
    useless_pages = tally.pages_with_polygons - tally.pages_with_text
    if useless_pages <= _NEARLY_ALL * tally.pages_with_polygons:
        return None
    detail = f"on {useless_pages} of {tally.pages_with_polygons} pages, every polygon is ignored"
    return Finding(LOST, "nothing to learn or to score", detail, IGNORED_FIX)


def _check_scale(tally: SourceTally) -> Finding | None:
    fits = tally.fits
    if tally.texts >= _MIN_TEXTS_FOR_PERCENT and all(fit.may_be_percent for fit in fits):
        detail = f"none is above {PERCENT}, though the images are much larger. They look like percent"
        return Finding(LOST, WRONG_SCALE, detail, "Write them in pixels.")
    if tally.texts < _MIN_TEXTS_FOR_A_FACTOR:
        return None
    needed_gain = WEAK_GAIN if len(fits) >= _MIN_PAGES_FOR_WEAK_GAINS else STRONG_GAIN
    factors = [fit.best_factor for fit in fits if fit.gain_of_factor > needed_gain]
    pages_per_mille = sum(1 for fit in fits if fit.gain_per_mille > needed_gain)
    do_most_pages_gain = max(len(factors), pages_per_mille) > _MOST * len(fits)
    strong_gains = sum(1 for fit in fits if fit.gain_of_factor > STRONG_GAIN)
    needed_strong_gains = max(_MIN_PAGES_WITH_STRONG_GAINS, _MIN_SHARE_WITH_STRONG_GAINS * len(fits))
    if not do_most_pages_gain and strong_gains < needed_strong_gains:
        return None
    if pages_per_mille >= len(factors):
        detail = f"on {pages_per_mille} of {len(fits)} pages, they fit the text better if they go from 0 to 1000"
        return Finding(LOST, WRONG_SCALE, detail, "Write them in pixels.")
    detail = (
        f"on {len(factors)} of {len(fits)} pages, the polygons fit the text better if they are enlarged, "
        f"typically {median(factors):.2g} times"
    )
    return Finding(LOST, WRONG_SCALE, detail, ENLARGED_FIX)


def _check_sizes(tally: SourceTally) -> Finding | None:
    heights = tally.text_heights
    if not heights:
        return None
    if tally.too_small > _MOST * len(heights):
        effect = LOST if tally.too_small > _NEARLY_ALL * len(heights) else NOTICE
        detail = f"after the resize, {tally.too_small} of {len(heights)} are ignored for their size"
        return Finding(effect, "most polygons are too small", detail, TOO_SMALL_FIX)
    # Evaluation, and some kinds of targets, have no limit of their own.
    unreadable = sum(1 for height in heights if height < _MIN_READABLE_HEIGHT)
    if unreadable > _MOST * len(heights):
        effect = LOST if unreadable > _NEARLY_ALL * len(heights) else NOTICE
        detail = f"{unreadable} of {len(heights)} reach the model less than {_MIN_READABLE_HEIGHT} pixels high"
        return Finding(effect, "most polygons are too small", detail, "Resize the pages to a larger size.")
    return None


def _check_order(dataset: Dataset, tally: SourceTally) -> Finding | None:
    if find_line_encoder(dataset.ops) is None:  # without a config, we can still see a file that mixes both orders
        advice = advise_on_order(tally.order, label_order=None, has_ctc_head=False)
    else:
        advice = advise_on_labels(dataset, tally.right_to_left_labels)
    if advice is None:
        return None
    effect = ALTERED if advice.is_mismatch else NOTICE
    return Finding(effect, "order of right-to-left labels", advice.problem.removesuffix("."), advice.fix)
