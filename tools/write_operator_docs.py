"""Write the generated pages of the manual.

    python tools/write_operator_docs.py                    # writes docs/operators.md
    python tools/write_operator_docs.py PADDLEOCR_CONFIGS  # also writes docs/paddleocr-configs.md

An operator's section comes from its docstring, which must have this form:

    A summary in one paragraph.

    Any further text, in Markdown.

    Reads: the keys that it reads.
    Writes: the keys that it writes.

    Settings:
        name: what the setting means.
            A line that goes on is indented further.

A class describes the settings that it declares. It may also describe an inherited setting again, in its own words.
The defaults come from the fields.
"""

import argparse
import dataclasses
import inspect
import json
import re
import sys
from collections import defaultdict
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from pydantic.fields import FieldInfo

ROOT = Path(__file__).resolve().parent.parent
sys.path.insert(0, str(ROOT))

import ppdata.datasets  # noqa: E402, F401 (this registers the datasets)
from ppdata import load_config  # noqa: E402
from ppdata.base.registry import register_dataset, register_operator  # noqa: E402
from ppdata.batching.collators import COLLATORS  # noqa: E402
from ppdata.imaug.common.encoder import Encoder  # noqa: E402
from ppdata.imaug.det.iaa_augment import AUGMENTERS, IaaAugment  # noqa: E402

FIRST_TASKS = ["common", "rec", "det", "cls"]  # The other folders follow in alphabetical order.
DICTIONARY_KEYS = {field.name for field in dataclasses.fields(Encoder)} | {"use_space_char", "label_split"}
REQUIRED = "required"


class DocstringError(Exception):
    """A docstring lacks a part, or does not agree with its class."""


class Docstring(NamedTuple):
    text: str  # all that comes before Reads, Writes and Settings
    reads: str
    writes: str
    settings: dict[str, str]  # the meaning of each setting

    @property
    def summary(self) -> str:
        first_paragraph = self.text.split("\n\n")[0]
        return one_line(first_paragraph)


def one_line(text: str) -> str:
    return " ".join(text.split())


def parse_docstring(cls: type) -> Docstring:
    """Parse the docstring of this very class. A part that is missing is empty."""
    docstring = inspect.cleandoc(vars(cls).get("__doc__") or "")
    if docstring.startswith(f"{cls.__name__}("):  # A dataclass without a docstring gets its signature as one.
        docstring = ""
    text, *titles_and_bodies = re.split(r"^(Reads|Writes|Settings):", docstring, flags=re.MULTILINE)
    parts = dict(zip(titles_and_bodies[::2], titles_and_bodies[1::2], strict=True))
    for title, body in parts.items():
        if "\n\n" in body.strip():
            raise DocstringError(f"{cls.__name__} has a paragraph after `{title}:`. Move it before `Reads:`.")
    return Docstring(
        text=text.strip(),
        reads=one_line(parts.get("Reads", "")),
        writes=one_line(parts.get("Writes", "")),
        settings=parse_settings(cls, parts.get("Settings", "")),
    )


def parse_settings(cls: type, section: str) -> dict[str, str]:
    meanings = {}
    joined_lines = re.sub(r"\n {5,}", " ", section)
    for line in joined_lines.strip("\n").splitlines():
        match = re.fullmatch(r" {4}(\w+): +(\S.*)", line)
        if match is None:
            raise DocstringError(f"{cls.__name__}: expected `name: meaning` under `Settings:`, but found {line!r}.")
        name, meaning = match.groups()
        if name not in fields_of(cls):
            raise DocstringError(f"{cls.__name__} describes `{name}`, but has no such setting. Remove or rename it.")
        meanings[name] = meaning
    return meanings


def fields_of(cls: type) -> dict[str, dataclasses.Field]:
    if not dataclasses.is_dataclass(cls):
        return {}
    return {field.name: field for field in dataclasses.fields(cls)}


def meaning_of(cls: type, setting: str) -> str:
    """Look in the class, and then in its base classes, up to the one that declares the setting."""
    for owner in cls.__mro__:
        meanings = parse_docstring(owner).settings
        if setting in meanings:
            return meanings[setting]
        if setting in inspect.get_annotations(owner):
            break
    raise DocstringError(f"{owner.__name__} does not describe its setting `{setting}`. Add it under `Settings:`.")


def default_of(field: dataclasses.Field) -> str:
    """The default as a config would spell it."""
    default = field.default
    if isinstance(default, FieldInfo):
        if default.is_required():
            return REQUIRED
        default = default.default_factory() if default.default_factory else default.default
    elif field.default_factory is not dataclasses.MISSING:
        default = field.default_factory()
    if default is dataclasses.MISSING:
        return REQUIRED
    if isinstance(default, str) and default:
        return f"`{default}`"
    return f"`{json.dumps(default, default=str, ensure_ascii=False)}`"


def table_row(*cells: str) -> str:
    escaped_cells = [cell.replace("|", r"\|") for cell in cells]
    return f"| {' | '.join(escaped_cells)} |"


def settings_lines(cls: type) -> Iterator[str]:
    rows = []
    dictionary_keys = []
    for name, field in fields_of(cls).items():
        default = default_of(field)
        # A required key stays in the table, so that nobody overlooks it.
        if issubclass(cls, Encoder) and name in DICTIONARY_KEYS and default != REQUIRED:
            dictionary_keys.append(f"`{name}`")
        else:
            rows.append(table_row(f"`{name}`", default, meaning_of(cls, name)))
    if rows:
        yield "| Setting | Default | Meaning |\n|---|---|---|"
        yield from rows
        yield ""
    if dictionary_keys:
        yield f"It takes these [dictionary keys](datasets.md#dictionaries): {', '.join(dictionary_keys)}.\n"
    if not rows and not dictionary_keys:
        yield "It has no settings.\n"


def section_lines(heading: str, cls: type) -> Iterator[str]:
    docstring = parse_docstring(cls)
    if not docstring.text:
        raise DocstringError(f"{cls.__name__} has no docstring of its own. Write one that says what it does.")
    if not docstring.reads:
        raise DocstringError(f"{cls.__name__}'s docstring has no `Reads:` line. Add one with the keys that it reads.")
    if not docstring.writes:
        raise DocstringError(f"{cls.__name__}'s docstring has no `Writes:` line. Add one with the keys that it writes.")
    yield f"{heading}\n"
    yield f"{docstring.text}\n"
    yield f"- **Reads:** {docstring.reads}"
    yield f"- **Writes:** {docstring.writes}\n"
    yield from settings_lines(cls)


def index_lines(title: str, classes: Mapping[str, type]) -> Iterator[str]:
    yield f"| {title} | What it does |\n|---|---|"
    for name, cls in classes.items():
        yield table_row(f"[`{name}`](#{name.lower()})", parse_docstring(cls).summary)
    yield ""


def group_by_task(operators: Mapping[str, type]) -> dict[str, dict[str, type]]:
    """An operator's task is the name of its folder."""
    groups: dict[str, dict[str, type]] = defaultdict(dict)
    for name, cls in sorted(operators.items()):
        folder = cls.__module__.split(".")[-2]
        groups[folder][name] = cls
    tasks = [task for task in FIRST_TASKS if task in groups]
    tasks += sorted(groups.keys() - FIRST_TASKS)
    return {task: groups[task] for task in tasks}


def operators_page(operators: Mapping[str, type] = register_operator.built_in) -> str:
    """If docstrings are wrong, one `DocstringError` names the first problem of each of them."""
    groups = group_by_task(operators)
    problems = []
    sections = []

    def add_section(heading: str, cls: type) -> None:
        try:
            sections.extend(section_lines(heading, cls))
        except DocstringError as problem:
            problems.append(str(problem))

    for group in groups.values():
        for name, cls in group.items():
            add_section(f"## {name}", cls)
            if cls is IaaAugment:
                for augmenter_name, augmenter in AUGMENTERS.items():
                    add_section(f"### {augmenter_name}", augmenter)
    if problems:
        raise DocstringError("\n".join(dict.fromkeys(problems)))

    lines = [
        "# Operators\n",
        "An operator is one step in a dataset's `transforms`. It reads some keys of a sample, and writes others.",
        "A key of `Global` overrides an operator's setting of the same name.\n",
        "`tools/write_operator_docs.py` writes this page from the operators' docstrings. To change it, edit those.\n",
        "## Index\n",
    ]
    for task, group in groups.items():
        lines.append(f"### {task}\n")
        lines += index_lines("Operator", group)
        if IaaAugment in group.values():
            lines += index_lines("Augmenter of `IaaAugment`", AUGMENTERS)
    return "\n".join(lines + sections)


def class_names_in(config: Mapping[str, Any]) -> set[str]:
    """The operators, datasets and collators that a config names."""
    names = set()
    for mode in config.keys() & {"Train", "Eval"}:
        dataset = config[mode]["dataset"]
        for step in dataset["transforms"]:
            names.update(step)
        names.add(dataset.get("name"))
        names.add(config[mode]["loader"].get("collate_fn"))
    return {name for name in names if name}


def configs_page(configs_folder: Path) -> str:
    built_in_names = {*register_operator.built_in, *register_dataset.built_in, *COLLATORS}
    native_configs = []
    configs_by_need = defaultdict(list)
    for path in sorted(configs_folder.rglob("*.y*ml")):
        missing_names = class_names_in(load_config(path)) - built_in_names
        if missing_names:
            configs_by_need[", ".join(sorted(missing_names))].append(path.stem)
        else:
            native_configs.append(path.stem)
    checkout_count = sum(len(configs) for configs in configs_by_need.values())
    lines = [
        "# PaddleOCR 3.7.0's configs\n",
        "`tools/write_operator_docs.py` writes this page when you give it the folder of PaddleOCR's configs.\n",
        "## Configs that need a checkout\n",
        f"These {checkout_count} configs use classes that ppdata takes from [a checkout of PaddleOCR](paddleocr.md).\n",
        "| Configs | Classes from the checkout |\n|---|---|",
        *(table_row(", ".join(configs), need) for need, configs in configs_by_need.items()),
        "\n## Native configs\n",
        f"These {len(native_configs)} configs use only ppdata's own datasets and [operators](operators.md).\n",
        ", ".join(native_configs) + "\n",
    ]
    return "\n".join(lines)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("paddleocr_configs", nargs="?", type=Path, help="the folder of PaddleOCR's configs")
    configs_folder = parser.parse_args().paddleocr_configs
    if configs_folder is not None and not any(configs_folder.rglob("*.y*ml")):
        parser.error(f"{configs_folder} holds no YAML files. Give the `configs` folder of PaddleOCR.")
    try:
        (ROOT / "docs" / "operators.md").write_text(operators_page(), "utf-8")
    except DocstringError as problems:
        sys.exit(str(problems))
    if configs_folder is not None:
        (ROOT / "docs" / "paddleocr-configs.md").write_text(configs_page(configs_folder), "utf-8")


if __name__ == "__main__":
    main()
