"""Write ppdata/compat/releases.json from unpacked PaddleOCR releases, each a folder named for its version.

    python tools/digest_releases.py releases/2.7.3 releases/2.8.1 ... releases/3.7.0

Run it where PaddleOCR's requirements are installed. Before adding a release, read how each of its definitions
differs from the last one's, and list in UNLIKE_OURS those that do not behave as ppdata's do.
"""

import json
import subprocess
import sys
from importlib import import_module
from pathlib import Path
from unittest.mock import MagicMock

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))

from ppdata.compat.definitions import digest_of
from ppdata.compat.fork import BUILDER, MODULES, RELEASES_FILE

# For each name, the first version whose definition behaves as ours.
UNLIKE_OURS_BEFORE: dict[str, str] = {}


def digests_in(root: Path) -> dict[str, str]:
    import ppdata.assemble
    import ppdata.datasets
    from ppdata.registry import register_dataset, register_operator

    sys.path.insert(0, str(root))
    sys.modules.update(dict.fromkeys(["imgaug", "imgaug.augmenters"], MagicMock()))  # it needs NumPy 1
    names = {
        "operator": register_operator.builtin,
        "dataset": register_dataset.builtin,
        "collator": ppdata.assemble.COLLATORS,
        "sampler": ["MultiScaleSampler"],
        "builder": [BUILDER],
    }
    return {
        name: digest_of(definition, root, follow=name != BUILDER)
        for kind, module in MODULES.items()
        for name in names[kind]
        if (definition := getattr(import_module(module), name, None))
    }


def number(version: str) -> list[int]:
    return list(map(int, version.split(".")))


if sys.argv[1] == "--one":
    print(json.dumps(digests_in(Path(sys.argv[2]).resolve())))
else:
    known: dict[str, set[str]] = {}
    for folder in map(Path, sys.argv[1:]):
        output = subprocess.check_output([sys.executable, __file__, "--one", folder], text=True)
        for name, digest in json.loads(output.splitlines()[-1]).items():
            if number(folder.name) >= number(UNLIKE_OURS_BEFORE.get(name, "0")):
                known.setdefault(name, set()).add(digest)
    lines = (f"  {json.dumps(name)}: {json.dumps(sorted(known[name]))}" for name in sorted(known))
    RELEASES_FILE.write_text("{\n" + ",\n".join(lines) + "\n}\n", "utf-8")
