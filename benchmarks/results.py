"""The JSON file of a benchmark's figures. It is saved after each case, so a run that stops loses nothing."""

import json
from pathlib import Path
from typing import Any

from benchmarks.environment import describe_environment
from ppdata.base.atomic_files import write_lines

_VERSION = 1


def load_results(path: Path) -> dict[str, Any]:
    """The figures, by the name of their case."""
    if not path.exists():
        return {}
    content = json.loads(path.read_text("utf-8"))
    if content.get("version") != _VERSION:
        raise SystemExit(f"{path} does not have figures of version {_VERSION}. Name another file.")
    return content["cases"]


def save_result(path: Path, name: str, figures: dict[str, Any]) -> None:
    cases = load_results(path) | {name: figures}
    content = {"version": _VERSION, "environment": describe_environment(), "cases": cases}
    path.parent.mkdir(parents=True, exist_ok=True)
    write_lines(path, [json.dumps(content, indent=1)])
