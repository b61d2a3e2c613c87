"""The result of `check` as text and as JSON."""

from collections.abc import Iterator, Sequence

from ppdata.base.printable import printable_line
from ppdata.commands.check.checking import CheckResult
from ppdata.commands.check.problems import ALTERED, LOST, NOTICE, AnyProblem
from ppdata.commands.check.summary import DatasetSummary, Distribution, Summary
from ppdata.commands.check.without_config import MODE_WITHOUT_CONFIG

_JSON_VERSION = 1
_MAX_LINES_PER_GROUP = 20
_MAX_FIXES_PER_GROUP = 3
_EFFECT_IN_WORDS = {LOST: "would be lost", ALTERED: "would be altered", NOTICE: "worth a look"}
_ORDER_IN_WORDS = {
    "logical": "the right-to-left labels are in logical order, as they are typed",
    "visual": "the right-to-left labels are in visual order, as they are drawn from the left",
    "unknown": "the spelling of the right-to-left labels does not show one order",
}


def as_text(result: CheckResult) -> Iterator[str]:
    return map(printable_line, _lines_of(result))


def _lines_of(result: CheckResult) -> Iterator[str]:
    for group in result.grouped_problems():
        yield heading_of(group)
        for problem in group[:_MAX_LINES_PER_GROUP]:
            yield str(problem)
        if len(group) > _MAX_LINES_PER_GROUP:
            yield f"and {len(group) - _MAX_LINES_PER_GROUP} more. --json lists all of them."
        for fix in fixes_of(group):
            yield f"Fix: {fix}"
        yield ""
    for mode, summary in result.summaries.items():
        yield from describe_mode(mode, summary)
    for text in result.unchecked:
        yield f"Not checked: {text}"
    yield conclusion_of(result)


def as_json(result: CheckResult) -> dict[str, object]:
    problems = [
        {"mode": problem.mode, "location": problem.location, **problem.finding._asdict()}
        for problem in result.all_problems
    ]
    return {
        "version": _JSON_VERSION,
        "clean": result.is_clean,
        "problems": problems,
        "summary": result.summaries,
        "unchecked": result.unchecked,
    }


def fixes_of(group: Sequence[AnyProblem]) -> list[str]:
    fixes = dict.fromkeys(problem.finding.fix for problem in group if problem.finding.fix)
    return list(fixes)[:_MAX_FIXES_PER_GROUP]


def heading_of(group: Sequence[AnyProblem]) -> str:
    first = group[0]
    return f"{first.mode}: {first.finding.reason}: {len(group)}, {_EFFECT_IN_WORDS[first.finding.effect]}"


def conclusion_of(result: CheckResult) -> str:
    samples = {(problem.dataset, problem.sample_index) for problem in result.serious_problems}
    if samples:
        return f"{len(samples)} samples would be lost or altered."
    if not result.is_clean:
        return "Each sample can be read, but the data as a whole would not train well. See the fixes above."
    if result.unchecked:
        return "What could be checked has no fault that loses or alters a sample. The rest is unknown."
    return "No sample would be lost or altered."


def describe_mode(mode: str, summary: Summary) -> Iterator[str]:
    """The first line is a title, and the other lines are indented."""
    if mode == MODE_WITHOUT_CONFIG:
        yield f"{mode}, without a config:"
        for dataset in summary["members"]:
            yield from _describe_sources(dataset)
    else:
        yield from _describe_epoch(mode, summary)
    for name, order in summary["label_orders"].items():
        yield f"  {name}: {_ORDER_IN_WORDS[order]}"
    counts = summary["polygons"]
    if counts["labeled"]:
        yield f"  polygons: {counts['labeled']} labeled, {counts['ignored']} ignored, {counts['too_small']} too small"
    for name, spread in distributions_of(mode, summary).items():
        lower_half = f"min {spread['min']:g}, median {spread['median']:g}"
        yield f"  {name}: {lower_half}, p95 {spread['p95']:g}, max {spread['max']:g}"


def _describe_epoch(mode: str, summary: Summary) -> Iterator[str]:
    title = f"{mode}: {summary['batches']} batches per epoch on one rank"
    if summary["not_reached"]:
        title += f"; {summary['not_reached']} samples are left over, because they do not fill a batch"
    yield title
    is_mix = len(summary["members"]) > 1
    for dataset in summary["members"]:
        yield from _describe_dataset(dataset, is_mix)


def distributions_of(mode: str, summary: Summary) -> dict[str, Distribution]:
    """The distributions that are not empty, by the name under which a report shows them."""
    name_of_lengths = "polygons on a page" if summary["polygons"]["labeled"] else "label lengths"
    distributions = {name_of_lengths: summary["label_lengths"], "aspect ratios": summary["aspect_ratios"]}
    name_of_heights = "text heights" if mode == MODE_WITHOUT_CONFIG else "text heights after the resize"
    distributions[name_of_heights] = summary["text_heights"]
    distributions["image tokens"] = summary["image_tokens"]
    return {name: distribution for name, distribution in distributions.items() if distribution}


def _describe_sources(dataset: DatasetSummary) -> Iterator[str]:
    for source in dataset["sources"]:
        yield f"  {source['name']}: {source['samples']} samples, {source['lost']} lost"


def _describe_dataset(dataset: DatasetSummary, is_mix: bool) -> Iterator[str]:
    yield from _describe_sources(dataset)
    drawn = dataset["drawn_per_epoch"]
    size = sum(source["samples"] for source in dataset["sources"])
    line = f"    an epoch draws {drawn} samples ({drawn / size:.3g} times this data)"
    if is_mix:
        line += f", {dataset['share']:.1%} of the mix"
    yield line
