"""Random keys. A key is a number that seeds one random choice, such as an epoch's order or a sample's augmentation.

All keys are computed from `Global.seed`. So no result depends on which process computes it, or when.
"""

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
    if seed is None:
        return DEFAULT_SEED
    if not isinstance(seed, int | np.integer):
        raise ConfigError(f"Global.seed: expected a whole number, but found {seed!r}.")
    return int(seed)


@lru_cache(maxsize=256)
def derive_key(*parts: int | str) -> int:
    """Compute a key from a seed and a purpose, as in `derive_key(seed, "weights")`.

    The key has 62 bits. So a caller can add an index to it, and the sum still fits an int64.
    """
    text = "/".join(map(str, parts))
    digest = blake2b(text.encode(), digest_size=8).digest()
    return int.from_bytes(digest, "little") >> 2


def seed_global_generators(rng: random.Random) -> None:
    """Seed `random` and `numpy.random` from `rng`, because users' and PaddleOCR's code draws from those two."""
    random.seed(rng.getrandbits(64))
    np.random.seed([rng.getrandbits(32), rng.getrandbits(32)])


@contextmanager
def global_generators_preserved(needed: bool = True) -> Iterator[None]:
    """After this block, `random` and `numpy.random` go on as if the block had not used them.

    Saving their states takes time, so a caller that runs no user's code passes `needed=False`.
    """
    if not needed:
        yield
        return
    python_state = random.getstate()
    numpy_state = np.random.get_state()
    try:
        yield
    finally:
        random.setstate(python_state)
        np.random.set_state(numpy_state)
