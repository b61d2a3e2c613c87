"""The result of `audit` as one HTML file, which shows each suspect's image beside its label and its reading."""

from collections.abc import Iterator, Sequence

from rapidfuzz.distance import Levenshtein

from ppdata.base.context import Context
from ppdata.base.errors import BadSample
from ppdata.commands.audit.auditing import AuditResult, Verdict
from ppdata.commands.audit.reports import Table, notes_on, summary_of, tables_of
from ppdata.commands.html_parts import escape, page_start, thumbnail
from ppdata.commands.models.recognizer import Recognizer
from ppdata.text.graphemes import graphemes

_MAX_IMAGE_WIDTH = 1200  # A long line must stay readable.
_STYLE = """
figcaption { font-weight: 600 }
figure td, figure th { text-align: right; padding: .15rem .5rem; width: auto !important }
.samples td:first-child { width: 45% }
.samples img { min-height: 56px; min-width: 40px; max-width: 100%; object-fit: contain; object-position: left }
.samples span { display: inline-block; width: 3rem }
.samples span, small { color: #5a6473; font-size: 13px }
bdi { font-size: 20px; white-space: pre-wrap }
mark { background: #ffd9a0 }
"""


def as_html(result: AuditResult, max_rows: int) -> Iterator[str]:
    yield page_start("ppdata audit", _STYLE)
    yield f"<h1>ppdata audit</h1><p>{'<br>'.join(map(escape, summary_of(result)))}</p>"
    yield '<div class="charts">'
    for title, table in tables_of(result.scores).items():
        yield from _table(title, table)
    yield "</div>"
    sections = [
        ("Suspect labels", "The most suspect comes first. The model may be the one that is wrong.", result.suspects),
        ("Turned images", "The reading is that of the image when it is turned back.", result.turned),
        ("Labels that the model cannot judge", "They differ only in characters that it lacks.", result.not_judged),
    ]
    for title, explanation, verdicts in sections:
        if verdicts:
            yield f'<h2>{title}: {len(verdicts)}</h2><p>{explanation}</p><table class="samples">'
            for verdict in verdicts[:max_rows]:
                yield _row(verdict, result.recognizer)
            yield f"</table>{_rest(verdicts, max_rows)}"
    if result.skipped:
        yield f"<h2>Skipped samples: {len(result.skipped)}</h2>"
        for location, problem in result.skipped[:max_rows]:
            yield f"<p>{escape(location)}: {escape(problem)}</p>"
        yield _rest(result.skipped, max_rows)


def _rest(rows: Sequence[object], max_rows: int) -> str:
    if len(rows) <= max_rows:
        return ""
    return f"<p>And {len(rows) - max_rows} more. --top shows more, and --json lists all of them.</p>"


def _table(title: str, table: Table) -> Iterator[str]:
    yield f"<figure><figcaption>{title}</figcaption><table><tr>"
    yield "".join(f"<th>{column}" for column in table.columns)
    for row in table.rows:
        yield "<tr>" + "".join(f"<td>{escape(str(cell))}" for cell in row)
    yield "</table></figure>"


def _row(verdict: Verdict, recognizer: Recognizer) -> str:
    details = escape("; ".join([verdict.location, *notes_on(verdict)]))
    return (
        f"<tr><td>{_image(verdict, recognizer)}"
        f"<td><span>label</span>{_with_marks(verdict.label, verdict.prediction)}"
        f"<br><span>read</span>{_with_marks(verdict.prediction, verdict.label)}"
        f"<br><small>{details}</small>"
    )


def _image(verdict: Verdict, recognizer: Recognizer) -> str:
    """The image is read a second time, so that the audit need not keep any."""
    try:
        record = verdict.source.read(verdict.number, Context(0))
        image = recognizer.decode(record["image"], "BGR")
    except BadSample:
        return ""
    return thumbnail(image, _MAX_IMAGE_WIDTH)


def _with_marks(text: str, other_text: str) -> str:
    """Mark the graphemes of `text` that `other_text` does not have. `bdi` keeps right-to-left text in its own place."""
    pieces = graphemes(text)
    parts = []
    for block in Levenshtein.opcodes(pieces, graphemes(other_text)):
        part = escape("".join(pieces[block.src_start : block.src_end]))
        is_different = block.tag != "equal" and part
        parts.append(f"<mark>{part}</mark>" if is_different else part)
    return f"<bdi>{''.join(parts)}</bdi>"
