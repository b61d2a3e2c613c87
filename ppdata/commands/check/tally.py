"""What the samples of one source add up to."""

from array import array
from functools import cached_property

from ppdata.commands.check.coordinates import Fit
from ppdata.commands.check.examine import Examination
from ppdata.commands.check.pages import PageFacts
from ppdata.commands.check.problems import LOST
from ppdata.sources.base import Source
from ppdata.text.direction import OrderEvidence, find_order


class SourceTally:
    """Some faults show only in a whole file. One page may have only ignored polygons, but not all pages may."""

    def __init__(self, source: Source) -> None:
        self.source = source
        # These have one value for each sample, which is 0 if it is unknown.
        self.lengths = array("i")
        self.aspect_ratios = array("f")
        self.image_tokens = array("i")
        self.missing_images = 0
        self.labels_not_decoded = 0  # of the samples that are not lost, and that are no pages
        self.right_to_left_labels: list[str] = []
        self.text_labels = 0
        self.first_label_hashes: set[int] = set()  # only two are kept, which shows that the labels differ

        self.pages = 0  # a table counts as a page, and its cells' boxes as polygons
        self.has_tables = False
        self.pages_with_polygons = 0
        self.pages_with_text = 0  # they have a polygon that is not ignored
        self.pages_not_measured = 0
        self.fits: list[Fit] = []  # one for each page with text
        self.polygons = 0
        self.texts = 0
        self.too_small = 0
        self.text_heights = array("f")

    @cached_property
    def order(self) -> OrderEvidence:
        """Ask for this only after all samples were added."""
        return find_order(self.right_to_left_labels)

    def add(self, examination: Examination) -> None:
        self.lengths.append(examination.length)
        self.aspect_ratios.append(examination.aspect_ratio)
        self.image_tokens.append(examination.image_tokens)
        if examination.right_to_left_label:
            self.right_to_left_labels.append(examination.right_to_left_label)
        if examination.has_text_label:
            self.text_labels += 1
            if len(self.first_label_hashes) < 2:
                self.first_label_hashes.add(examination.label_hash)
        reasons_for_loss = [finding.reason for finding in examination.findings if finding.effect == LOST]
        if "missing image" in reasons_for_loss:
            self.missing_images += 1
        if examination.page is not None:
            self._add_page(examination.page, is_lost=bool(reasons_for_loss))
        is_page_of_text = examination.page is not None and not examination.page.is_table
        if not (reasons_for_loss or is_page_of_text or examination.was_decoded):
            self.labels_not_decoded += 1

    def _add_page(self, page: PageFacts, is_lost: bool) -> None:
        self.pages += 1
        if page.is_table:
            self.has_tables = True
        self.polygons += page.polygons
        self.texts += page.texts
        if page.polygons:
            self.pages_with_polygons += 1
        if not page.texts:
            return
        self.pages_with_text += 1
        self.fits.append(page.fit)
        if page.sizes is not None:
            self.too_small += page.sizes.too_small
            self.text_heights.extend(page.sizes.heights)
        elif not is_lost and not page.is_table:
            self.pages_not_measured += 1
