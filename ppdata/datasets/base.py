"""What datasets have in common."""

import operator
import traceback
from bisect import bisect_right
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from itertools import accumulate
from random import Random
from typing import Annotated, Any, ClassVar, NamedTuple, Protocol

import numpy as np
from pydantic import Field, NonNegativeInt

from ppdata.context import Context, Sample
from ppdata.errors import BadSample, ConfigError, DataError
from ppdata.imaug.base import current_user_call
from ppdata.imaug.chain import Chain, create_operators
from ppdata.imaug.deferred import compute_all
from ppdata.imaug.tokens import TokenEncoder
from ppdata.kernels.decode import image_size, image_size_from_start
from ppdata.options import OneOrMore, Proportion, options
from ppdata.report import Failure
from ppdata.rng import derive_key, global_generators_preserved, seed_of
from ppdata.sampling.pool import Pool
from ppdata.sources.base import Source
from ppdata.sources.part import Part

_PARTNER_TRIES = 10
_HEADER_SIZES = (4 << 10, 64 << 10, None)  # how much of a file to read for its size: ever more, and at last all of it
_MODES = {"train": "Train", "eval": "Eval", "valid": "Eval", "test": "Test"}


def mode_named(mode: str) -> str:
    if str(mode).lower() not in _MODES:
        raise ConfigError(f"Unknown mode {mode!r}. The modes are Train, Eval and Test.")
    return _MODES[mode.lower()]


class Placement(NamedTuple):
    """Where a dataset's section stands in a config."""

    where: str = "dataset"
    mode: str = "Train"
    shape: tuple[int, int] | None = None  # a sampler's first (height, width), if there is a sampler

    @staticmethod
    def of(placement: "Placement | str") -> "Placement":
        return Placement(mode=mode_named(placement)) if isinstance(placement, str) else placement


@options
class DatasetOptions:
    name: str = ""
    transforms: list[Any] | None = None
    ratio_list: OneOrMore[Proportion] | None = None
    ext_op_transform_idx: NonNegativeInt = 2
    max_bad_ratio: Proportion | None = None
    validation_split: Annotated[float, Field(ge=0, lt=1)] | None = None
    split_seed: int = 42
    split_shuffle: bool = True


class EpochKeeper(Protocol):
    """What tells a dataset the epoch. That is its loader's cursor, if it has a loader."""

    epoch: int

    def select_epoch(self, epoch: int) -> None: ...


class _EpochWithoutLoader:
    epoch = 0

    def select_epoch(self, epoch: int) -> None:
        self.epoch = epoch


class BaseDataSet:
    """What a loader takes: one dataset, or a mix."""

    members: Sequence["Dataset"]
    # PaddleOCR's trainer calls `reset_data_lines` only where this is true.
    need_reset = True
    _epochs: EpochKeeper | None = None

    def __len__(self) -> int:
        raise NotImplementedError

    def __getitem__(self, position: Any) -> Any:
        raise NotImplementedError

    @property
    def info_dict(self) -> dict[str, Any]:
        """`character` is the label encoder's list of tokens, and `vocab_size` its length."""
        return next((info for member in self.members if (info := member.describe())), {})

    def reset_data_lines(self, seed: int | None = None, epoch: int | None = None) -> None:
        """Select the next epoch, as PaddleOCR's trainer does."""
        epoch = seed if epoch is None else epoch
        if epoch is None:
            return
        keeper = self._epochs or _EpochWithoutLoader()
        keeper.select_epoch(epoch)
        self.follow(keeper)

    def follow(self, keeper: EpochKeeper) -> None:
        """From now on, indexing gives the samples of the epoch that `keeper` is in."""
        for dataset in (self, *self.members):
            dataset._epochs = keeper

    def _checked(self, position: Any) -> int:
        return range(len(self))[operator.index(position)]


class Dataset(BaseDataSet):
    """Sources laid end to end, and one chain. An index counts all their samples, whatever `ratio_list` says."""

    by_width = False  # whether batches are made of lines with similar aspect ratios
    own_batches: tuple[int, bool] | None = None  # if it batches by listed sizes: how many, and whether only whole ones
    default_shape: ClassVar[tuple[int, int] | None] = None  # for indexing a multi-scale dataset that has no sampler

    def __init__(
        self,
        sources: Sequence[Source],
        settings: DatasetOptions,
        global_config: Mapping[str, Any] | None,
        placement: Placement,
    ) -> None:
        if settings.validation_split:
            seed = settings.split_seed if settings.split_shuffle else None
            sources = [Part(source, settings.validation_split, seed, placement.mode == "Train") for source in sources]
        self.sources = sources
        self.is_training = placement.mode == "Train"
        self.where = where = placement.where
        self.shape = placement.shape or self.default_shape
        self.max_bad_ratio = settings.max_bad_ratio
        self.seed = seed_of(global_config or {})
        self._firsts = [0, *accumulate(map(len, sources))]
        self.pool = Pool([len(source) for source in sources], _fractions(settings.ratio_list, len(sources), where))
        if not len(self.pool):
            used = f"ratio_list leaves none of its {self._firsts[-1]} samples" if self._firsts[-1] else "it is empty"
            used += f" under validation_split: {settings.validation_split}" * bool(settings.validation_split)
            raise DataError(f"{where}: {', '.join(source.name for source in sources)}: {used}.")
        self.ops = self.completed(create_operators(settings.transforms or [], global_config, f"{where}.transforms"))
        self.chain = Chain(self.ops, settings.ext_op_transform_idx, self.shape is not None, f"{where}.transforms")
        if sources[0].keys is not None:
            self.chain.check_keys(sources[0].keys)
        self._tokenizer = next((op for op in self.ops if isinstance(op, TokenEncoder)), None)
        self.has_user_code = self.chain.has_user_code

    def completed(self, operators: list[Any]) -> list[Any]:
        """The config's operators, with any that the format adds."""
        return operators

    def refusal(self, size: tuple[int, int]) -> BadSample | None:
        """With `own_batches`: why a sample that is listed under this size is left out, if it is."""
        return None

    @property
    def members(self) -> Sequence["Dataset"]:  # type: ignore[override]
        return [self]

    def __len__(self) -> int:
        return len(self.pool)

    def __getitem__(self, position: Any) -> Any:
        """One finished sample. It stays the same within an epoch, and outside training it is always the same.

        PaddleOCR's multi-scale form of `position` is (width, height, position, ratio).
        """
        shape = self.shape
        if isinstance(position, tuple | list):
            width, height, position, ratio = position
            shape = height, height * max(1, round(ratio)) if self.by_width and ratio is not None else width
        # Inside a user's dataset, such as a subclass, the epoch and the draws are those of the loader's sample.
        call = current_user_call.get()
        epoch = call.context.epoch if call else self._current_epoch()
        # There a position always means the same record, since saved loader states count positions.
        pass_key = derive_key(self.seed, "pass", 0 if call else epoch, 0)
        index = int(self.pool.select(np.array([self._checked(position)]), pass_key)[0])
        key = call.context.rng.getrandbits(62) if call else derive_key(self.seed, "sample", epoch, index)
        context = Context(key, epoch, shape)
        try:
            with global_generators_preserved(self.has_user_code):
                sample = compute_all(self.make_sample(index, context))
        except BadSample as problem:
            raise BadSample(problem.reason, f"{self.locate(index)}: {problem.detail}", problem.fix) from problem
        if call:
            call.context.notes += context.notes
        return sample

    def _current_epoch(self) -> int:
        return self._epochs.epoch if self._epochs and self.is_training else 0

    def make_sample(self, index: int, context: Context) -> Any:
        """Read one sample and pass it through the whole chain, outside any batch."""
        context.draw_partner = partial(self.draw_partner, index, context.epoch)
        return self.finish(self.begin(index, context), context)

    def read(self, index: int, context: Context) -> Any:
        number = bisect_right(self._firsts, index) - 1
        return self.sources[number].read(index - self._firsts[number], context)

    def begin(self, index: int, context: Context, record: Any = None) -> Any:
        """Read a sample, unless that is done, and take it as far as partners go."""
        if self.pool.has_fraction:
            context.paddleocr_epoch = context.epoch
        if record is None:
            record = self.read(index, context)
        elif isinstance(record, Exception):
            raise record
        return self.finish(record, context, self.chain.head) if self.chain.head else record

    def finish(self, data: Any, context: Context, steps: Sequence[Callable[[Any, Context], Any]] = ()) -> Any:
        if isinstance(data, dict):  # anything else, from a user's dataset, is a finished sample
            for step in steps or self.chain.tail:
                data = step(data, context)
        return data

    def draw_partner(self, index: int, epoch: int, rng: Random) -> Sample | None:
        """A good sample other than `index`. A bad one is passed over: it is reported when its own turn comes."""
        for _ in range(_PARTNER_TRIES):
            if (other := self.pool.pick(rng)) != index:
                try:
                    return self.begin(other, Context(rng.getrandbits(62), epoch))
                except BadSample:
                    continue
        return None

    def image_size(self, index: int, key: int) -> tuple[int, int] | None:
        """The height and width once decoded, from the header alone; None for a bad sample."""
        source, index = self.source_of(index)
        orient = not any(getattr(op, "ignore_orientation", False) for op in self.ops)
        try:
            for wanted in _HEADER_SIZES:
                context = Context(key)
                context.image_bytes_wanted = wanted
                image = source.read(index, context)["image"]
                if not isinstance(image, bytes):
                    return image.shape[:2]
                if len(image) != wanted:  # it is the whole file
                    return image_size(image, orient)
                if size := image_size_from_start(image, orient):
                    return size
        except BadSample:
            pass
        return None

    def token_count(self, index: int) -> int:
        source, index = self.source_of(index)
        return self.length_of(source.label(index))

    def length_of(self, label: Any) -> int:
        """In the encoder's tokens, or else in characters."""
        if self._tokenizer and isinstance(label, str):
            return len(self._tokenizer.entries_in(label, {}))
        return len(label) if isinstance(label, str | list) else 0

    def failure(self, member: int, index: int, problem: BadSample) -> Failure:
        trace = "".join(traceback.format_exception(problem.__cause__)) if problem.__cause__ else ""
        place = self.source_of(index)[0].name, self.locate(index)
        return Failure(member, index, *place, problem.reason, problem.detail, problem.fix, trace)

    def source_of(self, index: int) -> tuple[Source, int]:
        number = bisect_right(self._firsts, index) - 1
        return self.sources[number], index - self._firsts[number]

    def locate(self, index: int) -> str:
        source, index = self.source_of(index)
        return source.locate(index)

    def describe(self) -> dict[str, Any]:
        lists = (op.character for op in self.ops if hasattr(op, "character"))
        return next(({"character": tokens, "vocab_size": len(tokens)} for tokens in lists), {})


def _fractions(ratio_list: list[float] | None, count: int, where: str) -> list[float] | None:
    if ratio_list and len(ratio_list) not in (1, count):
        raise ConfigError(f"{where}.ratio_list: expected one number, or one for each of {count} sources: {ratio_list}.")
    return ratio_list and ratio_list * (count // len(ratio_list))
