"""Small generated datasets, for paths that start with `example:`. Each is written in a real format."""

from collections.abc import Callable
from pathlib import Path
from random import Random

from filelock import FileLock
from platformdirs import user_cache_path

from ppdata.base.atomic_files import replacing
from ppdata.base.errors import ConfigError, suggest
from ppdata.base.log import DEFAULT_LOGGER
from ppdata.examples import code, formulas, pages, recipes, words

# Raise this when a writer's output changes. Otherwise users would keep the old copies in their caches.
_VERSION = 1
_WRITERS: dict[str, Callable[[Path, Random], None]] = {
    "words": words.write_file_list,
    "words_lmdb": words.write_words_lmdb,
    "turned_words": words.write_turned_words,
    "pages": pages.write_pages,
    "formulas": formulas.write_formulas,
    "handwriting": words.write_handwriting,
    "drawings": code.write_drawings,
    "recipes": recipes.write_recipes,
}


def example_path(path: str) -> Path:
    """Where a path such as `words/train.txt` is on the disk. The example is written when it is first used."""
    name, _, path_inside = path.partition("/")
    if name not in _WRITERS:
        raise ConfigError(f"There is no example called {name!r}. {suggest(name, _WRITERS)}")
    folder = user_cache_path("ppdata") / f"examples-{_VERSION}" / name
    if not folder.exists():
        _write_example(name, folder)
    return folder / path_inside


def _write_example(name: str, folder: Path) -> None:
    folder.parent.mkdir(parents=True, exist_ok=True)
    # All ranks start at the same time. One writes the example, and the others wait here.
    with FileLock(folder.parent / f"{name}.lock"):
        if folder.exists():
            return
        DEFAULT_LOGGER.info(f"Writing example:{name} to {folder}")
        with replacing(folder) as draft:  # so that an interrupted run leaves no incomplete example
            draft.mkdir()
            _WRITERS[name](draft, Random(name))
