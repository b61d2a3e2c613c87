"""Write docs/operators.md from the registry: python tools/write_operator_docs.py PADDLEOCR_CONFIGS"""

import dataclasses
import inspect
import sys
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
sys.path.insert(0, str(ROOT))

from ppdata import load_config  # noqa: E402
from ppdata.base.registry import register_dataset, register_operator  # noqa: E402
from ppdata.batching.collators import COLLATORS  # noqa: E402
from ppdata.imaug.common.encoder import Encoder  # noqa: E402

_SHARED = {field.name for field in dataclasses.fields(Encoder)} | {"use_space_char", "label_split"}


def _setting(field: dataclasses.Field) -> str:
    default = getattr(field.default, "name", field.default)
    return f"`{field.name}`" if default is dataclasses.MISSING else f"`{field.name}={default!r:.40}`"


def operator_lines() -> Iterator[str]:
    yield "# Operators\n"
    yield "`tools/write_operator_docs.py` writes this page. A setting without a default is required."
    yield "Label encoders also take the [dictionary's keys](datasets.md#dictionaries).\n"
    yield "| Operator | What it does | Settings |\n|---|---|---|"
    for name, cls in sorted(register_operator.built_in.items()):
        fields = [
            field for field in dataclasses.fields(cls) if not (issubclass(cls, Encoder) and field.name in _SHARED)
        ]
        yield f"| `{name}` | {' '.join(inspect.getdoc(cls).split())} | {', '.join(map(_setting, fields))} |"


def config_lines(configs: Path) -> Iterator[str]:
    native = register_operator.built_in | register_dataset.built_in | COLLATORS
    by_need = defaultdict(list)
    for path in sorted(configs.rglob("*.y*ml")):
        sections = [section for mode, section in load_config(path).items() if mode in ("Train", "Eval")]
        names = [name for section in sections for step in section["dataset"]["transforms"] for name in step]
        names += [
            section[part].get(key)
            for section in sections
            for part, key in (("dataset", "name"), ("loader", "collate_fn"))
        ]
        by_need[", ".join(sorted({name for name in names if name and name not in native}))].append(path.stem)
    ours = by_need.pop("")
    yield "\n## PaddleOCR 3.7.0's configs\n"
    yield f"These {sum(map(len, by_need.values()))} run in [a checkout](paddleocr.md).\n"
    yield "| Configs | From the checkout |\n|---|---|"
    yield from (f"| {', '.join(stems)} | {needs} |" for needs, stems in by_need.items())
    yield f"\nThese {len(ours)} are native.\n\n{', '.join(ours)}"


if __name__ == "__main__":
    lines = [*operator_lines(), *config_lines(Path(sys.argv[1]))]
    (ROOT / "docs" / "operators.md").write_text("\n".join(lines) + "\n", "utf-8")
