"""Write ppdata/adapters/paddleocr/releases.json from unpacked releases of PaddleOCR.

    python tools/digest_releases.py releases/2.7.3 releases/2.8.1 ... releases/3.7.0

The name of each folder is its version. Run this where PaddleOCR's requirements are installed.

Before you add a release, read how its classes differ from those of the release before. If one of them behaves
differently from ppdata's class, handle that in ppdata/adapters/paddleocr/releases.py.
"""

import json
import subprocess
import sys
from importlib import import_module
from pathlib import Path
from types import ModuleType

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))

from ppdata.adapters.paddleocr.definitions import digest_of
from ppdata.adapters.paddleocr.importing import MODULE_BY_KIND
from ppdata.adapters.paddleocr.label_counts import ENCODERS_WITH_COUNTS, name_of_call
from ppdata.adapters.paddleocr.releases import RELEASES_FILE, parse_version
from ppdata.adapters.paddleocr.trainers import BUILDER

# One process can import only one `ppocr`. So this script calls itself with this option, once for each release.
ONE_RELEASE_OPTION = "--one"


def built_in_names_by_kind() -> dict[str, list[str]]:
    import ppdata.datasets  # noqa: F401 (this registers the datasets and the operators)
    from ppdata.base.registry import register_dataset, register_operator
    from ppdata.batching.collators import COLLATORS

    return {
        "operator": list(register_operator.built_in),
        "dataset": list(register_dataset.built_in),
        "collator": list(COLLATORS),
        "sampler": ["MultiScaleSampler"],
        "builder": [BUILDER],
    }


def compute_digests(root: Path) -> dict[str, str]:
    """Import the release at `root`, and return the digest of each of its definitions that ppdata has too."""
    names_by_kind = built_in_names_by_kind()
    sys.path.insert(0, str(root))
    # Releases before 2.10 import imgaug, which needs NumPy 1. An empty module is enough for computing digests.
    for module_name in ("imgaug", "imgaug.augmenters"):
        sys.modules[module_name] = ModuleType(module_name)
    digests = {}
    for kind, module_name in MODULE_BY_KIND.items():
        module = import_module(module_name)
        for name in names_by_kind[kind]:
            definition = getattr(module, name, None)
            if definition is not None:
                digests[name] = digest_of(definition, kind, root)
    for name in ENCODERS_WITH_COUNTS:
        encoder_class = getattr(import_module(MODULE_BY_KIND["operator"]), name)
        digests[name_of_call(name)] = digest_of(encoder_class.__call__, "operator", root)
    return digests


def compute_digests_in_a_new_process(root: Path) -> dict[str, str]:
    output = subprocess.check_output([sys.executable, __file__, ONE_RELEASE_OPTION, root], text=True)
    last_line = output.splitlines()[-1]  # The release's imports may print other lines first.
    return json.loads(last_line)


def write_releases_file(folders: list[Path]) -> None:
    releases: dict[str, dict[str, str]] = {}
    # The oldest release comes first, so each digest ends up with the last release that has it.
    for folder in sorted(folders, key=lambda folder: parse_version(folder.name)):
        for name, digest in compute_digests_in_a_new_process(folder).items():
            version_by_digest = releases.setdefault(name, {})
            version_by_digest[digest] = folder.name
    lines = [f"  {json.dumps(name)}: {json.dumps(releases[name])}" for name in sorted(releases)]
    RELEASES_FILE.write_text("{\n" + ",\n".join(lines) + "\n}\n", "utf-8")


def main(arguments: list[str]) -> None:
    if not arguments:
        sys.exit(__doc__)
    if arguments[0] == ONE_RELEASE_OPTION:
        print(json.dumps(compute_digests(Path(arguments[1]).resolve())))
    else:
        write_releases_file([Path(argument) for argument in arguments])


if __name__ == "__main__":
    main(sys.argv[1:])
