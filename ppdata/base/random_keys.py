"""Random keys. All randomness derives from them, so no result depends on which process computes it, or when."""

import random
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import lru_cache
from hashlib import blake2b
from typing import Any

import numpy as np

from ppdata.base.errors import ConfigError

DEFAULT_SEED = 1024


def seed_of(global_config: Mapping[str, Any]) -> int:
    seed = global_config.get("seed")
    if not isinstance(seed, int | np.integer | None):
        raise ConfigError(f"Global.seed: expected a whole number, but found {seed!r}.")
    return DEFAULT_SEED if seed is None else int(seed)


@lru_cache(maxsize=256)
def derive_key(*parts: int | str) -> int:
    """Hash `parts` into 62 bits, which leaves room to add an index and still fit an int64."""
    text = "/".join(map(str, parts))
    return int.from_bytes(blake2b(text.encode(), digest_size=8).digest(), "little") >> 2


def seed_global_generators(rng: random.Random) -> None:
    """Make code that draws from `random` or `numpy.random` follow `rng`."""
    random.seed(rng.getrandbits(64))
    np.random.seed([rng.getrandbits(32), rng.getrandbits(32)])


@contextmanager
def global_generators_preserved(needed: bool = True) -> Iterator[None]:
    if not needed:
        yield
        return
    python_state, numpy_state = random.getstate(), np.random.get_state()
    try:
        yield
    finally:
        random.setstate(python_state)
        np.random.set_state(numpy_state)
