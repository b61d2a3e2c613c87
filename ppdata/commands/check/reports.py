"""The result of `check` as text and as JSON."""

from collections.abc import Iterator

from ppdata.commands.check.checking import CheckResult
from ppdata.commands.check.problems import ALTERED, LOST, NOTICE, Problem
from ppdata.commands.check.summary import DatasetSummary, Distribution, Summary

_JSON_VERSION = 1
_EFFECT_IN_WORDS = {LOST: "would be lost", ALTERED: "would be altered", NOTICE: "worth a look"}


def as_text(result: CheckResult) -> Iterator[str]:
    for group in result.grouped_problems():
        yield heading_of(group)
        for problem in group:
            yield str(problem)
        fix = group[0].finding.fix
        if fix:
            yield f"Fix: {fix}"
        yield ""
    for mode, summary in result.summaries.items():
        yield from describe_mode(mode, summary)
    yield conclusion_of(result)


def as_json(result: CheckResult) -> dict[str, object]:
    problems = [
        {"mode": problem.mode, "location": problem.location, **problem.finding._asdict()} for problem in result.problems
    ]
    return {"version": _JSON_VERSION, "clean": result.is_clean, "problems": problems, "summary": result.summaries}


def heading_of(group: list[Problem]) -> str:
    first = group[0]
    return f"{first.mode}: {first.finding.reason}: {len(group)}, {_EFFECT_IN_WORDS[first.finding.effect]}"


def conclusion_of(result: CheckResult) -> str:
    samples = {(problem.dataset, problem.sample_index) for problem in result.serious_problems}
    if samples:
        return f"{len(samples)} samples would be lost or altered."
    return "No sample would be lost or altered."


def describe_mode(mode: str, summary: Summary) -> Iterator[str]:
    """The first line is a title, and the other lines are indented."""
    title = f"{mode}: {summary['batches']} batches per epoch on one rank"
    if summary["not_reached"]:
        title += f"; {summary['not_reached']} samples are left over, because they do not fill a batch"
    yield title
    is_mix = len(summary["members"]) > 1
    for dataset in summary["members"]:
        yield from _describe_dataset(dataset, is_mix)
    for name, spread in distributions_of(summary).items():
        lower_half = f"min {spread['min']:g}, median {spread['median']:g}"
        yield f"  {name}: {lower_half}, p95 {spread['p95']:g}, max {spread['max']:g}"


def distributions_of(summary: Summary) -> dict[str, Distribution]:
    """The distributions that are not empty, by the name under which a report shows them."""
    distributions = {"label lengths": summary["label_lengths"], "aspect ratios": summary["aspect_ratios"]}
    return {name: distribution for name, distribution in distributions.items() if distribution}


def _describe_dataset(dataset: DatasetSummary, is_mix: bool) -> Iterator[str]:
    for source in dataset["sources"]:
        yield f"  {source['name']}: {source['samples']} samples, {source['lost']} lost"
    drawn = dataset["drawn_per_epoch"]
    size = sum(source["samples"] for source in dataset["sources"])
    line = f"    an epoch draws {drawn} samples ({drawn / size:.3g} times this data)"
    if is_mix:
        line += f", {dataset['share']:.1%} of the mix"
    yield line
