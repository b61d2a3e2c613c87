"""The result of `check` as one HTML file, with histograms and thumbnails."""

from collections.abc import Iterator, Sequence

import numpy as np

from ppdata.base.context import Context
from ppdata.base.errors import BadSample
from ppdata.commands.check.checking import CheckResult
from ppdata.commands.check.edges import is_gray_or_color_image
from ppdata.commands.check.problems import AnyProblem, Problem
from ppdata.commands.check.reports import conclusion_of, describe_mode, distributions_of, fixes_of, heading_of
from ppdata.commands.check.summary import Distribution, Summary
from ppdata.commands.html_parts import escape, page_start, thumbnail
from ppdata.pixels.codecs.decode import decode_image

_MAX_THUMBNAILS_PER_GROUP = 40
_MAX_ROWS_PER_GROUP = 1000
_LONGEST_BAR_PERCENT = 60  # of a chart's width


def as_html(result: CheckResult) -> Iterator[str]:
    yield page_start("ppdata check")
    yield f"<h1>{conclusion_of(result)}</h1>"
    for text in result.unchecked:
        yield f"<p>Not checked: {escape(text)}</p>"
    for mode, summary in result.summaries.items():
        yield from _summary_section(mode, summary)
    for group in result.grouped_problems():
        yield from _problem_section(group)


def _summary_section(mode: str, summary: Summary) -> Iterator[str]:
    title, *lines = [escape(line) for line in describe_mode(mode, summary)]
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
    yield f'<h2 class="{finding.effect}">{escape(heading_of(group))}</h2>'
    for fix in fixes_of(group):
        yield f"<p>{escape(fix)}</p>"
    yield "<table>"
    for problem in group[:_MAX_THUMBNAILS_PER_GROUP]:
        yield f"<tr><td>{_thumbnail(problem)}<td>{escape(str(problem))}"
    yield "</table>"
    other_problems = group[_MAX_THUMBNAILS_PER_GROUP:_MAX_ROWS_PER_GROUP]
    if other_problems:
        yield f"<details><summary>{len(other_problems)} more</summary><table>"
        for problem in other_problems:
            yield f"<tr><td><td>{escape(str(problem))}"
        yield "</table></details>"
    if len(group) > _MAX_ROWS_PER_GROUP:
        yield f"<p>And {len(group) - _MAX_ROWS_PER_GROUP} more. --json lists all of them.</p>"


def _thumbnail(problem: AnyProblem) -> str:
    image = _read_image(problem) if isinstance(problem, Problem) else None
    return "" if image is None else thumbnail(image)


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
