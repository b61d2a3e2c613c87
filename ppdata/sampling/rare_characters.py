"""A sampler that repeats the lines that have rare characters."""

from collections import Counter
from collections.abc import Iterator
from random import Random

import numpy as np
from pydantic import PositiveInt

from ppdata.base.errors import ConfigError
from ppdata.base.options import options
from ppdata.base.registry import register_sampler
from ppdata.base.shuffle import permute
from ppdata.sampling.dataset_view import DatasetView

_PARTS = 1024  # A line's repeats are counted in these parts of one, so that all machines round them alike.
_KEY_BITS = 62


@register_sampler.add_built_in
@options
class RareCharacterSampler:
    """Repeats the lines that have rare characters. Every line still comes at least once in an epoch.

    A line's rarest character decides. With min_appearances 20, a character that is in 8 lines makes each of them come
    2.5 times on average: twice in some epochs, and three times in the others.

    Settings:
        min_appearances: in how many samples of an epoch each character should be.
        max_repeats: how often one line may come in an epoch. A model learns a line by heart if it comes too often.
    """

    min_appearances: PositiveInt = 20
    max_repeats: PositiveInt = 5

    def prepare(self, dataset: DatasetView) -> None:
        line_counts: Counter[str] = Counter()
        for characters in _characters_of_each_line(dataset):
            line_counts.update(characters)
        repeats = []
        for characters in _characters_of_each_line(dataset):
            rarest_count = min(map(line_counts.__getitem__, characters), default=self.min_appearances)
            wanted = -(-_PARTS * self.min_appearances // rarest_count)  # rounded up
            repeats.append(min(max(wanted, _PARTS), _PARTS * self.max_repeats))
        self._repeats = np.array(repeats, np.int64)

    def order(self, dataset: DatasetView, epoch: int, rng: Random) -> np.ndarray:
        # The lines lie end to end in a random order, each as long as its repeats. A comb with a tooth at every whole
        # number then picks them. So a line of 2.5 is picked 2 or 3 times, and each epoch has the same length.
        lines = permute(np.arange(len(dataset)), len(dataset), rng.getrandbits(_KEY_BITS))
        ends = self._repeats[lines].cumsum()
        length = -(-int(ends[-1]) // _PARTS)  # rounded up
        teeth = (np.arange(length, dtype=np.int64) * _PARTS + rng.randrange(_PARTS)) % ends[-1]
        picked = lines[np.searchsorted(ends, teeth, "right")]
        return np.asarray(picked[permute(np.arange(length), length, rng.getrandbits(_KEY_BITS))])


def _characters_of_each_line(dataset: DatasetView) -> Iterator[set[str]]:
    for index in range(len(dataset)):
        label = dataset.label(index)
        if label is None:  # The loader reports this sample.
            label = ""
        if not isinstance(label, str | list):
            raise ConfigError(
                f"RareCharacterSampler needs labels that are texts, but sample {index} has {label!r:.80}. "
                "Remove the sampler."
            )
        yield set(label) - {" "}
