"""Small generated datasets, each in its real on-disk format, for paths that start with `example:`."""

from collections.abc import Callable
from pathlib import Path
from random import Random

from filelock import FileLock
from platformdirs import user_cache_path

from ppdata.base.atomic_files import replacing
from ppdata.base.errors import ConfigError, suggest
from ppdata.base.log import DEFAULT_LOGGER
from ppdata.examples import code, formulas, pages, recipes, words

_VERSION = 1  # of what the writers make; raising it leaves users' cached copies behind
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
    """The real place of `name/...`. The dataset is written on first use, whole or not at all."""
    name, _, inside = path.partition("/")
    if name not in _WRITERS:
        raise ConfigError(f"There is no example called {name!r}. {suggest(name, _WRITERS)}")
    home = user_cache_path("ppdata") / f"examples-{_VERSION}"
    if not (home / name).exists():
        home.mkdir(parents=True, exist_ok=True)
        with FileLock(home / f"{name}.lock"):  # ranks start together
            if not (home / name).exists():
                DEFAULT_LOGGER.info(f"Writing example:{name} to {home / name}")
                with replacing(home / name) as folder:
                    folder.mkdir()
                    _WRITERS[name](folder, Random(name))
    return home / name / inside
