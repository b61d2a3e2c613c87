"""A check's result as text, JSON and HTML."""

from base64 import b64encode
from collections.abc import Iterator
from html import escape
from typing import Any

import cv2

from ppdata.base.context import Context
from ppdata.base.errors import BadSample
from ppdata.commands.check.checking import Checked, Problem
from ppdata.commands.check.examine import ALTERED, LOST, NOTICE
from ppdata.pixels.codecs.decode import decode_image

_EFFECTS = {LOST: "would be lost", ALTERED: "would be altered", NOTICE: "worth a look"}
_DISTRIBUTIONS = {"label_lengths": "label lengths", "aspect_ratios": "aspect ratios"}
_THUMBNAILS = 40  # for each reason
_STYLE = """
body { font: 15px/1.45 system-ui, sans-serif; max-width: 72rem; margin: 2rem auto; padding: 0 1rem; color: #1c2430 }
table { border-collapse: collapse; width: 100% } td { border-top: 1px solid #dde; padding: .3rem .5rem }
td:first-child { width: 200px } td:last-child, p { overflow-wrap: anywhere } img { max-width: 200px; max-height: 120px }
.lost { color: #b3261e } .altered { color: #8a5a00 } .charts { display: flex; flex-wrap: wrap; gap: 2rem }
figure { margin: 0; flex: 1 1 20rem } figure div { display: flex; align-items: center; gap: .5rem; font-size: 13px }
figure span { width: 6.5rem; text-align: right; flex: none } figure i { height: .8rem; background: #3b6fd4 }
"""


def _heading(group: list[Problem]) -> str:
    mode, _, _, finding = group[0]
    return f"{mode}: {finding.reason}: {len(group)}, {_EFFECTS[finding.effect]}"


def _verdict(checked: Checked) -> str:
    touched = {(problem.dataset, problem.sample) for problem in checked.problems if problem.finding.effect != NOTICE}
    return f"{len(touched)} samples would be lost or altered." if touched else "No sample would be lost or altered."


def _overview(mode: str, summary: dict[str, Any]) -> Iterator[str]:
    rest = f"; {summary['not_reached']} samples fill no batch" * bool(summary["not_reached"])
    yield f"{mode}: {summary['batches']} batches an epoch on one rank{rest}"
    for member in summary["members"]:
        for source in member["sources"]:
            yield f"  {source['name']}: {source['samples']} samples, {source['lost']} lost"
        passes = member["drawn_per_epoch"] / sum(source["samples"] for source in member["sources"])
        share = f", {member['share']:.1%} of the mix" * (len(summary["members"]) > 1)
        drawn = member["drawn_per_epoch"]
        yield f"    an epoch draws {drawn} ({passes:.3g} passes)" + share
    for key, title in _DISTRIBUTIONS.items():
        if summary[key]:
            yield f"  {title}: " + ", ".join(
                f"{mark} {summary[key][mark]:g}" for mark in ("min", "median", "p95", "max")
            )


def as_text(checked: Checked) -> Iterator[str]:
    for group in checked.grouped():
        yield from (_heading(group), *map(str, group), f"Fix: {group[0].finding.fix}" * bool(group[0].finding.fix), "")
    for mode, summary in checked.summaries.items():
        yield from _overview(mode, summary)
    yield _verdict(checked)


def as_json(checked: Checked) -> dict[str, Any]:
    problems = [{"mode": each.mode, "location": each.location, **each.finding._asdict()} for each in checked.problems]
    return {"version": 1, "clean": checked.is_clean, "problems": problems, "summary": checked.summaries}


def as_html(checked: Checked) -> Iterator[str]:
    yield '<!doctype html><html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width">'
    yield f"<title>ppdata check</title><style>{_STYLE}</style><h1>{_verdict(checked)}</h1>"
    for mode, summary in checked.summaries.items():
        title, *lines = map(escape, _overview(mode, summary))
        yield f'<h2>{title}</h2><p>{"<br>".join(lines)}</p><div class="charts">'
        yield from (_chart(title, summary[key]) for key, title in _DISTRIBUTIONS.items() if summary[key])
        yield "</div>"
    for group in checked.grouped():
        finding = group[0].finding
        yield f'<h2 class="{finding.effect}">{escape(_heading(group))}</h2><p>{escape(finding.fix)}</p><table>'
        for number, problem in enumerate(group):
            if number == _THUMBNAILS:
                yield f"</table><details><summary>{len(group) - number} more</summary><table>"
            yield f"<tr><td>{_thumbnail(problem) if number < _THUMBNAILS else ''}<td>{escape(str(problem))}"
        yield "</table>" + "</details>" * (len(group) > _THUMBNAILS)


def _chart(title: str, distribution: dict[str, Any]) -> str:
    edges, counts = distribution["edges"], distribution["counts"]
    bars = (
        f'<div><span>from {edge:g}</span><i style="width:{60 * count / max(counts):.1f}%"></i>{count}</div>'
        for edge, count in zip(edges, counts, strict=False)
    )
    return f"<figure><figcaption>{title}</figcaption>{''.join(bars)}</figure>"


def _thumbnail(problem: Problem) -> str:
    source, index = problem.dataset.records.source_of(problem.sample)
    try:
        record = source.read(index, Context(0))
        if not (isinstance(record, dict) and isinstance(record.get("image"), bytes)):
            return ""
        image = decode_image(record["image"], "BGR")
    except BadSample:
        return ""
    scale = min(1, 400 / image.shape[1], 240 / len(image))
    size = [max(1, round(side * scale)) for side in image.shape[1::-1]]
    content = cv2.imencode(".jpg", cv2.resize(image, size, interpolation=cv2.INTER_AREA))[1]
    return f'<img alt="" src="data:image/jpeg;base64,{b64encode(content.tobytes()).decode()}">'
