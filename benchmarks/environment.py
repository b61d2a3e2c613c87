"""Both sides of a comparison run in one environment, which has the library versions of PaddleOCR's users."""

import os
import platform
import sys
from functools import cache
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path

from packaging.requirements import Requirement

from benchmarks import peers

_USERS_REQUIREMENTS = peers.ROOT / "tests" / "requirements-paddleocr.txt"
_FLOOR_REQUIREMENTS = Path(__file__).with_name("requirements.txt")
_NOTED_LIBRARIES = ("paddlepaddle", "numpy", "opencv-python-headless", "pillow", "lmdb", "albumentations", "numba")


def prepare_environment() -> None:
    require_users_versions()
    peers.download_paddleocr()
    if _unmet(_FLOOR_REQUIREMENTS):
        peers.pip(sys.executable, "install", "-r", str(_FLOOR_REQUIREMENTS), "-c", str(_USERS_REQUIREMENTS))


@cache
def require_users_versions() -> None:
    if unmet := _unmet(_USERS_REQUIREMENTS):
        raise SystemExit(
            f"This environment lacks {', '.join(unmet)}, which PaddleOCR's users have. "
            "Run `make .envs/paddleocr/installed`, and then use .envs/paddleocr/bin/python."
        )


def describe_environment() -> dict[str, object]:
    libraries = {name: _installed_version(name) for name in _NOTED_LIBRARIES}
    return {
        "cores": os.cpu_count(),
        "python": platform.python_version(),
        "paddleocr": peers.PADDLEOCR_VERSION,
    } | libraries


def _unmet(requirements_file: Path) -> list[str]:
    unmet = []
    for line in requirements_file.read_text("utf-8").splitlines():
        if not line or line.startswith("#"):
            continue
        requirement = Requirement(line)
        installed = _installed_version(requirement.name)
        if installed is None or installed not in requirement.specifier:
            unmet.append(line)
    return unmet


def _installed_version(name: str) -> str | None:
    try:
        return version(name)
    except PackageNotFoundError:
        return None
