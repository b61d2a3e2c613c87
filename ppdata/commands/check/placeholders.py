"""Finding labels that only stand in for a text. A recognizer would learn to write them."""

import re

from ppdata.commands.check.problems import LOST, NOTICE, Finding
from ppdata.sources.exports.ppocrlabel import PLACEHOLDERS
from ppdata.sources.exports.records import IGNORED_TEXT, NO_TEXT

_REASON = "placeholder in the place of a text"
_CROP_OF_PPOCRLABEL = re.compile(r"_crop_\d+\.jpg$")


def check_placeholder(label: object, path: object) -> list[Finding]:
    if not isinstance(label, str) or label not in (NO_TEXT, IGNORED_TEXT, *PLACEHOLDERS):
        return []
    # PPOCRLabel's placeholders, such as TEMPORARY, are real words too.
    if label in PLACEHOLDERS and not _CROP_OF_PPOCRLABEL.search(str(path)):
        fix = "PPOCRLabel writes this for a box without a text. If the image does not show it, type the real text."
        return [Finding(NOTICE, _REASON, repr(label), fix)]
    return [Finding(LOST, _REASON, repr(label), "Type the text that the image shows, or remove the sample.")]
