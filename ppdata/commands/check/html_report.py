"""The result of `check` as one HTML file, with histograms and thumbnails."""

import html
from base64 import b64encode
from collections.abc import Iterator, Sequence

import cv2
import numpy as np

from ppdata.base.context import Context
from ppdata.base.errors import BadSample
from ppdata.base.printable import printable_line
from ppdata.commands.check.checking import CheckResult
from ppdata.commands.check.edges import is_gray_or_color_image
from ppdata.commands.check.problems import AnyProblem, Problem
from ppdata.commands.check.reports import conclusion_of, describe_mode, distributions_of, fixes_of, heading_of
from ppdata.commands.check.summary import Distribution, Summary
from ppdata.pixels.codecs.decode import decode_image

_MAX_THUMBNAILS_PER_GROUP = 40
_MAX_ROWS_PER_GROUP = 1000
# These are twice the size at which a thumbnail is shown, so that it is sharp on a fine screen.
_MAX_THUMBNAIL_WIDTH = 400
_MAX_THUMBNAIL_HEIGHT = 240
_LONGEST_BAR_PERCENT = 60  # of a chart's width
_STYLE = """
body { font: 15px/1.45 system-ui, sans-serif; max-width: 72rem; margin: 2rem auto; padding: 0 1rem; color: #1c2430 }
table { border-collapse: collapse; width: 100% }
td { border-top: 1px solid #dde; padding: .3rem .5rem }
td:first-child { width: 200px }
td:last-child, p { overflow-wrap: anywhere }
img { max-width: 200px; max-height: 120px }
.lost { color: #b3261e }
.altered { color: #8a5a00 }
.charts { display: flex; flex-wrap: wrap; gap: 2rem }
figure { margin: 0; flex: 1 1 20rem }
figure div { display: flex; align-items: center; gap: .5rem; font-size: 13px }
figure span { width: 6.5rem; text-align: right; flex: none }
figure i { height: .8rem; background: #3b6fd4 }
"""


def as_html(result: CheckResult) -> Iterator[str]:
    yield '<!doctype html><html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width">'
    yield f"<title>ppdata check</title><style>{_STYLE}</style><h1>{conclusion_of(result)}</h1>"
    for text in result.unchecked:
        yield f"<p>Not checked: {_escape(text)}</p>"
    for mode, summary in result.summaries.items():
        yield from _summary_section(mode, summary)
    for group in result.grouped_problems():
        yield from _problem_section(group)


def _escape(text: str) -> str:
    return html.escape(printable_line(text))


def _summary_section(mode: str, summary: Summary) -> Iterator[str]:
    title, *lines = [_escape(line) for line in describe_mode(mode, summary)]
    yield f"<h2>{title}</h2><p>{'<br>'.join(lines)}</p>"
    yield '<div class="charts">'
    for name, distribution in distributions_of(mode, summary).items():
        yield from _histogram(name, distribution)
    yield "</div>"


def _histogram(name: str, distribution: Distribution) -> Iterator[str]:
    counts = distribution["counts"]
    yield f"<figure><figcaption>{name}</figcaption>"
    for lower_edge, count in zip(distribution["edges"], counts, strict=False):
        percent = _LONGEST_BAR_PERCENT * count / max(counts)
        yield f'<div><span>from {lower_edge:g}</span><i style="width:{percent:.1f}%"></i>{count}</div>'
    yield "</figure>"


def _problem_section(group: Sequence[AnyProblem]) -> Iterator[str]:
    finding = group[0].finding
    yield f'<h2 class="{finding.effect}">{_escape(heading_of(group))}</h2>'
    for fix in fixes_of(group):
        yield f"<p>{_escape(fix)}</p>"
    yield "<table>"
    for problem in group[:_MAX_THUMBNAILS_PER_GROUP]:
        yield f"<tr><td>{_thumbnail(problem)}<td>{_escape(str(problem))}"
    yield "</table>"
    other_problems = group[_MAX_THUMBNAILS_PER_GROUP:_MAX_ROWS_PER_GROUP]
    if other_problems:
        yield f"<details><summary>{len(other_problems)} more</summary><table>"
        for problem in other_problems:
            yield f"<tr><td><td>{_escape(str(problem))}"
        yield "</table></details>"
    if len(group) > _MAX_ROWS_PER_GROUP:
        yield f"<p>And {len(group) - _MAX_ROWS_PER_GROUP} more. --json lists all of them.</p>"


def _thumbnail(problem: AnyProblem) -> str:
    image = _read_image(problem) if isinstance(problem, Problem) else None
    if image is None:
        return ""
    height, width = image.shape[:2]
    scale = min(1, _MAX_THUMBNAIL_WIDTH / width, _MAX_THUMBNAIL_HEIGHT / height)
    small_width = max(1, round(width * scale))
    small_height = max(1, round(height * scale))
    small_image = cv2.resize(image, (small_width, small_height), interpolation=cv2.INTER_AREA)
    _, jpeg = cv2.imencode(".jpg", small_image)
    return f'<img alt="" src="data:image/jpeg;base64,{b64encode(jpeg.tobytes()).decode()}">'


def _read_image(problem: Problem) -> np.ndarray | None:
    try:
        record = problem.dataset.records.read(problem.sample_index, Context(0))
        image = record.get("image") if isinstance(record, dict) else None
        if isinstance(image, bytes):
            return decode_image(image, "BGR")
    except BadSample:
        return None
    # A user's format may give decoded pixels.
    return image if is_gray_or_color_image(image) else None
