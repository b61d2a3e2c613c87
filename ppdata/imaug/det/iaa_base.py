"""What the steps of `IaaAugment` share. They are called augmenters, as in the imgaug library."""

from random import Random
from typing import Annotated, TypeVar

from pydantic import BeforeValidator

from ppdata.base.options import Proportion, options
from ppdata.base.samples import Sample

_Number = TypeVar("_Number")


def _as_pair(value: object) -> object:
    if isinstance(value, int | float):
        return value, value
    if isinstance(value, list | tuple) and len(value) != 2:
        raise ValueError(f"expected one number, or the two ends of a range, but found {value!r}.")
    return value


# A setting that is one number, or a list of two numbers between which each sample draws its own value.
Range = Annotated[tuple[_Number, _Number], BeforeValidator(_as_pair)]


def draw_integer(ends: tuple[int, int], rng: Random) -> int:
    """Both ends can be drawn."""
    return rng.randint(min(ends), max(ends))


@options
class Augmenter:
    """One step of `IaaAugment`. It changes a sample with the probability `p`."""

    p: Proportion = 1

    def apply_by_chance(self, data: Sample, rng: Random) -> None:
        if rng.random() < self.p:
            self.apply(data, rng)

    def apply(self, data: Sample, rng: Random) -> None:
        raise NotImplementedError
