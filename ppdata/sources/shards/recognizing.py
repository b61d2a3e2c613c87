"""Finding out whether the source that a command was given is a set of shards, and in which format."""

from pathlib import Path

from ppdata.base.errors import DataError
from ppdata.base.urls import Url, is_web_url
from ppdata.sources.storage.files import Location, Storage
from ppdata.sources.storage.retries import Patience

_FORMATS = ("tar", "parquet")  # each is also the suffix of its files
_SUFFIXES_OF_LABELS = (".txt", ".csv", ".tsv", ".json", ".jsonl", ".xml", ".mdb")
_DATASET_DESCRIPTIONS = ("dataset_infos.json", "dataset_info.json")  # Hugging Face's; they hold no labels


def shard_format_of(source: Location) -> str | None:
    """`tar`, `parquet` or None. A local folder counts only if it has no other labels, since it may hold a download."""
    name = source.name.lower()
    if format := _format_among([name]):
        return format
    if isinstance(source, Path):
        return _format_of_local_folder(source)
    return None if name.endswith(_SUFFIXES_OF_LABELS) else _format_of_remote_folder(source)


def _format_of_local_folder(folder: Path) -> str | None:
    if not folder.is_dir():
        return None
    visible_paths = [path for path in folder.iterdir() if not path.name.startswith(".")]
    paths = [path for path in visible_paths if path.name not in _DATASET_DESCRIPTIONS]
    if (folder / "data").is_dir():  # that is where Hugging Face keeps the shards
        paths = [*(path for path in paths if path.name != "data"), *(folder / "data").iterdir()]
    if any(path.is_dir() or path.suffix.lower() in _SUFFIXES_OF_LABELS for path in paths):
        return None
    return _format_among([path.name for path in paths if path.name != "metadata.parquet"])


def _format_of_remote_folder(folder: Url) -> str | None:
    if is_web_url(folder.address):  # it cannot be listed, so only our index can name its shards
        return "tar"
    try:
        files = Storage(Patience()).files_under(folder)
    except FileNotFoundError:
        raise DataError(f"There is no {folder}. Check the bucket's name and the path.") from None
    format = _format_among([file.location.name for file in files])
    is_folder = any(file.location != folder for file in files)  # the listing of a file has only that file
    if format is None and is_folder:
        raise DataError(
            f"{folder} is a folder with no shards, or with both tar and Parquet shards. Name a label file, a "
            f"subfolder, or a pattern such as {folder / '*.tar'}."
        )
    return format


def _format_among(names: list[str]) -> str | None:
    formats = [format for format in _FORMATS if any(name.lower().endswith(f".{format}") for name in names)]
    return formats[0] if len(formats) == 1 else None
