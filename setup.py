import re
from pathlib import Path

from setuptools import find_packages, setup
from setuptools.command.build_py import build_py

HERE = Path(__file__).parent


class BuildWithConfigs(build_py):
    """`ppdata new` starts from the shipped configs."""

    def run(self):
        super().run()
        if not self.editable_mode:
            self.copy_tree(str(HERE / "configs"), str(Path(self.build_lib, "ppdata", "configs")))


setup(
    cmdclass={"build_py": BuildWithConfigs},
    name="ppdata",
    version=re.findall(r'__version__ = "(.+)"', (HERE / "ppdata" / "__init__.py").read_text("utf-8"))[0],
    description="A fast, reproducible PaddlePaddle data pipeline for OCR",
    long_description=(HERE / "README.md").read_text("utf-8"),
    long_description_content_type="text/markdown",
    python_requires=">=3.10",
    packages=find_packages(include=["ppdata*"]),
    package_data={"ppdata": ["py.typed", "adapters/paddleocr/releases.json", "adapters/paddleocr/startup/*.py"]},
    entry_points={"console_scripts": ["ppdata = ppdata.commands:main"]},
    # `make test-all` installs exactly these lowest versions and tests them, so each must be a real release.
    install_requires=[
        "cloudpickle>=2.2",
        "deflate>=0.7",
        "filelock>=3.12",  # 3.0 deletes a lock's file, and then two processes can hold the lock
        "fonttools>=4.10",  # 4.0 reads no font on Python 3.9 or later
        "lmdb>=1.4",
        "numba>=0.59",
        "numpy>=1.24",
        "pillow>=10.1",
        "platformdirs>=3",
        "pydantic>=2.10",
        "pyclipper>=1.3.0.post2",
        "pyyaml>=6",
        "rapidfuzz>=3",
        "regex>=2023.3.22",
        "requests>=2.28",
        "shapely>=2",
        "simplejpeg>=1.7",
        "threadpoolctl>=3",
        "tqdm>=4.60",
        "typing-extensions>=4.12.2",  # pydantic 2.10 needs this version
        "uharfbuzz>=0.54.1",
    ],
    # Paddle and OpenCV come only with an extra, so that a plain install never replaces a checkout's own builds.
    extras_require={
        "cpu": ["paddlepaddle>=2.6.2", "opencv-python-headless>=4.6.0.66", "setuptools"],
        # This gives Paddle 2.6.2, because PyPI has no newer GPU build, and none for Python 3.13 or later.
        # For Paddle 3, first install paddlepaddle-gpu as Paddle's installation guide says. This extra then keeps it.
        "gpu": ["paddlepaddle-gpu>=2.6.2", "opencv-python>=4.6.0.66", "setuptools"],
        # For tensors="numpy" and tensors="torch", which need no Paddle. Before 2.3, PyTorch cannot use NumPy 2.
        "numpy": ["opencv-python-headless>=4.6.0.66"],
        "torch": ["torch>=2.3", "opencv-python-headless>=4.6.0.66"],
        "formula": ["tokenizers>=0.15"],
        "onnx": ["onnxruntime>=1.18"],  # Earlier versions cannot load the ONNX format of PP-OCRv6.
        "parquet": ["pyarrow>=15"],
        # Shards, label files and images at URLs. Other storage than S3 and HTTP needs fsspec's package for it too.
        "remote": ["fsspec>=2024.6.1", "aiohttp>=3.9.2"],
        "s3": ["s3fs>=2024.6.1"],
        "all": ["onnxruntime>=1.18", "pyarrow>=15", "s3fs>=2024.6.1", "tokenizers>=0.15", "torch>=2.3"],
        "dev": [
            "hypothesis",
            "import-linter",
            "mypy",
            "psutil",
            "pytest",
            "pytest-xdist",
            "python-bidi",
            "ruff",
            "types-PyYAML",
            "types-regex",
            "types-requests",
            "types-tqdm",
        ],
    },
)
