"""Install PaddleOCR's source, and an environment in which the parity tests run it."""

import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

PADDLEOCR_VERSION = "3.7.0"
ROOT = Path(__file__).resolve().parent.parent
HOME = ROOT / ".peers"
PYTHON = HOME / "venv" / ("Scripts/python.exe" if sys.platform == "win32" else "bin/python")
PADDLEOCR = HOME / f"paddleocr-{PADDLEOCR_VERSION}"

# PaddleOCR fails on NumPy 2.4, lmdb 2 and tokenizers 1.
_REQUIREMENTS = [
    *("paddlepaddle", "numpy<2.4", "lmdb<2", "opencv-python-headless", "pillow", "pyyaml", "shapely", "pyclipper"),
    *("scikit-image", "albumentations", "rapidfuzz", "tqdm", "requests", "packaging", "tokenizers<1", "imagesize"),
    "psutil",
    *("Polygon3", "lanms-neo"),  # for CT and DRRG
]


def install() -> None:
    if not PYTHON.exists():
        subprocess.run([sys.executable, "-m", "venv", PYTHON.parent.parent], check=True)
    # With ppdata too, as in a fork's environment.
    pip(PYTHON, "install", "--editable", str(ROOT), *_REQUIREMENTS)
    download_paddleocr()


def download_paddleocr() -> None:
    if PADDLEOCR.exists():
        return
    HOME.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory(dir=HOME) as folder:
        # Only the source release has ppocr/data and the dictionaries.
        release = f"paddleocr=={PADDLEOCR_VERSION}"
        pip(sys.executable, "download", "--no-deps", "--no-binary", "paddleocr", "-d", folder, release)
        with tarfile.open(next(Path(folder).glob("*.tar.gz"))) as archive:
            archive.extractall(folder, filter="data")
        Path(folder, PADDLEOCR.name).rename(PADDLEOCR)


def pip(python: Path | str, *arguments: str) -> None:
    subprocess.run([python, "-m", "pip", "--quiet", "--disable-pip-version-check", *arguments], check=True)


if __name__ == "__main__":
    install()
