"""Time one epoch from an S3 server with an empty cache, and with 20 ms added to each request.

python -m benchmarks.shards.speed --corpus DIR plain       ppdata from the server, beside local shards
python -m benchmarks.shards.speed --corpus DIR augmented   the same with RecConAug and RecAug
python -m benchmarks.shards.speed --corpus DIR others      ppdata beside webdataset and MosaicML Streaming

The server is that of the tests, so run `make .envs/s3/installed` first. It and its proxy use this machine's cores too.
The first run of `others` installs those loaders in .peers/shard-loaders.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from itertools import cycle, islice
from pathlib import Path
from statistics import median

from benchmarks import data, peers
from benchmarks.arguments import add_results_file
from benchmarks.results import save_result
from benchmarks.shards.job import CHARACTERS, MAX_TEXT_LENGTH, Job
from ppdata.base.atomic_files import write_lines
from ppdata.commands.convert.writers import create_writer
from ppdata.commands.convert.writers.base import LabeledImage
from tests.s3_server import S3Server, client_environment, running_s3

_ENVIRONMENT = peers.HOME / "shard-loaders"
_STREAMING = "mosaicml-streaming==0.13.0"
_SHARD_BYTES = 32 << 20
_LOCAL = "ppdata, local tar"
_REMOTE = "ppdata, tar on S3"

# A Python, the module that it runs, and the loader and the data of the job.
_Setup = tuple[Path | str, str, str, object]


def install_others() -> Path:
    python = _ENVIRONMENT / "bin" / "python"
    if not (_ENVIRONMENT / "installed").exists():
        subprocess.run([sys.executable, "-m", "venv", _ENVIRONMENT], check=True)
        peers.pip(python, "install", "-r", str(Path(__file__).with_name("requirements.txt")))
        peers.pip(python, "install", "--no-deps", _STREAMING)
        (_ENVIRONMENT / "installed").touch()
    return python


def _write_label_file(corpus: Path, scratch: Path) -> Path:
    """The words as JPEG files, without the few whose labels a loader would have to change or leave out."""
    folder = data.words_folder("jpeg", corpus, scratch)
    rows = data.rows_of(folder / data.WORD_LABELS)
    known = set(CHARACTERS)
    good_rows = [(name, text) for name, text in rows if 0 < len(text) <= MAX_TEXT_LENGTH and set(text) <= known]
    write_lines(folder / "good.txt", map("\t".join, good_rows))
    return folder / "good.txt"


def _write_shards(label_file: Path, count: int, format: str, target: Path) -> Path:
    rows = data.rows_of(label_file)
    images = [LabeledImage(name, (label_file.parent / name).read_bytes(), label) for name, label in rows]
    writer = create_writer(format, target)
    writer.shard_bytes = _SHARD_BYTES
    writer.write(target, islice(cycle(images), count))
    return target


def _prepare(arguments: argparse.Namespace, server: S3Server, scratch: Path) -> dict[str, _Setup]:
    label_file = _write_label_file(arguments.corpus.resolve(), scratch)
    tar_folder = _write_shards(label_file, arguments.samples, "tar", scratch / "tar")
    tar_url = server.upload(tar_folder)
    setups: dict[str, _Setup] = {_REMOTE: (sys.executable, "ours", "TarDataSet", tar_url)}
    if arguments.case != "others":
        parquet_url = server.upload(_write_shards(label_file, arguments.samples, "parquet", scratch / "parquet"))
        setups[_LOCAL] = (sys.executable, "ours", "TarDataSet", str(tar_folder))
        setups["ppdata, Parquet on S3"] = (sys.executable, "ours", "ParquetDataSet", parquet_url)
        return setups
    python = install_others()
    words = ["write", label_file, arguments.samples, _SHARD_BYTES, scratch / "mds"]
    subprocess.run([python, "-m", "benchmarks.shards.others", *map(str, words)], check=True, cwd=peers.ROOT)
    # webdataset has no client for S3. Signed URLs, which it reads with curl, are its quickest way.
    signed_urls = [server.signed_url(f"{tar_url}/{path.name}") for path in sorted(tar_folder.glob("*.tar"))]
    setups["webdataset"] = (python, "others", "webdataset", signed_urls)
    setups["MosaicML Streaming"] = (python, "others", "streaming", server.upload(scratch / "mds"))
    return setups


def _run(setup: _Setup, arguments: argparse.Namespace, server: S3Server) -> dict[str, float]:
    python, module, loader, where = setup
    environment = os.environ | client_environment(server.proxy.endpoint) | {"S3_ENDPOINT_URL": server.proxy.endpoint}
    server.proxy.reset()
    server.proxy.delay = arguments.delay_ms / 1000
    with tempfile.TemporaryDirectory() as cache:
        job = Job(loader, where, cache, arguments.workers, arguments.case == "augmented")
        command = [python, "-m", f"benchmarks.shards.{module}", json.dumps(job)]
        output = subprocess.check_output(command, env=environment, cwd=peers.ROOT, text=True)
    figures = json.loads(output.splitlines()[-1])
    if figures["samples"] != arguments.samples:
        raise SystemExit(f"{loader} gave {figures['samples']} samples, and not {arguments.samples}.")
    return figures | {"requests": len(server.proxy.requests), "megabytes": server.proxy.bytes_sent() >> 20}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("case", choices=["plain", "augmented", "others"])
    parser.add_argument("--corpus", type=Path, required=True, help="real data, laid out as docs/benchmarks.md says")
    parser.add_argument("--samples", type=int, default=data.EPOCH_LINES)
    parser.add_argument("--workers", type=int, default=2)
    parser.add_argument("--delay-ms", type=float, default=20)
    parser.add_argument("--rounds", type=int, default=1, help="timings of each loader; the median counts")
    add_results_file(parser, "shards.json")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch, running_s3(Path(scratch, "server")) as server:
        setups = _prepare(arguments, server, Path(scratch))
        os.sync()  # so that writing the test data back to the disk does not slow down the first loader
        runs: dict[str, list[dict[str, float]]] = {name: [] for name in setups}
        for _ in range(arguments.rounds):
            for name, setup in setups.items():
                runs[name].append(_run(setup, arguments, server))
                print(f"  {name}: {runs[name][-1]}", flush=True)
    rates = {name: median(run["samples_per_second"] for run in runs[name]) for name in runs}
    for name, rate in rates.items():
        if _LOCAL in rates and name != _LOCAL:
            print(f"{name} keeps {rate / rates[_LOCAL]:.0%} of the rate of local tar files.")
        elif _LOCAL not in rates and name != _REMOTE:
            print(f"ppdata is {rates[_REMOTE] / rate:.2f} times as fast as {name}.")
    save_result(arguments.out, arguments.case, runs)


if __name__ == "__main__":
    main()
