"""Write ppdata/adapters/paddleocr/releases.json from unpacked PaddleOCR releases, each a folder named for its version.

    python tools/digest_releases.py releases/2.7.3 releases/2.8.1 ... releases/3.7.0

Run it where PaddleOCR's requirements are installed. Before adding a release, read how each of its definitions
differs from the last one's, and put in ppdata/adapters/paddleocr/releases.py whatever does not behave as ppdata's does.
"""

import json
import subprocess
import sys
from importlib import import_module
from pathlib import Path
from types import ModuleType

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))

from ppdata.adapters.paddleocr.checkout import MODULES
from ppdata.adapters.paddleocr.definitions import digest_of
from ppdata.adapters.paddleocr.releases import RELEASES_FILE, as_numbers
from ppdata.adapters.paddleocr.trainers import BUILDER


def digests_in(root: Path) -> dict[str, str]:
    import ppdata.datasets  # noqa: F401 (this registers the datasets and the operators)
    from ppdata.base.registry import register_dataset, register_operator
    from ppdata.batching.collators import COLLATORS

    sys.path.insert(0, str(root))
    # Releases before 2.10 import imgaug, which needs NumPy 1.
    sys.modules.update({name: ModuleType(name) for name in ("imgaug", "imgaug.augmenters")})
    names = {
        "operator": register_operator.built_in,
        "dataset": register_dataset.built_in,
        "collator": COLLATORS,
        "sampler": ["MultiScaleSampler"],
        "builder": [BUILDER],
    }
    return {
        name: digest_of(definition, root, follow=name != BUILDER)
        for kind, module in MODULES.items()
        for name in names[kind]
        if (definition := getattr(import_module(module), name, None))
    }


if sys.argv[1] == "--one":
    print(json.dumps(digests_in(Path(sys.argv[2]).resolve())))
else:
    known: dict[str, dict[str, str]] = {}
    for folder in sorted(map(Path, sys.argv[1:]), key=lambda folder: as_numbers(folder.name)):
        output = subprocess.check_output([sys.executable, __file__, "--one", folder], text=True)
        for name, digest in json.loads(output.splitlines()[-1]).items():
            known.setdefault(name, {})[digest] = folder.name
    lines = (f"  {json.dumps(name)}: {json.dumps(known[name])}" for name in sorted(known))
    RELEASES_FILE.write_text("{\n" + ",\n".join(lines) + "\n}\n", "utf-8")
