"""One dataset: its sources, and the operators that their records go through."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from random import Random
from typing import Any, ClassVar, NamedTuple, cast

import numpy as np

from ppdata.base.context import Context
from ppdata.base.errors import BadSample, ConfigError, DataError
from ppdata.base.random_keys import derive_key, global_generators_preserved, seed_global_generators, seed_of
from ppdata.base.registry import is_ppdata_code
from ppdata.base.samples import FinishedSample, Record, Sample
from ppdata.datasets.interface import BaseDataSet
from ppdata.datasets.joined_sources import JoinedSources
from ppdata.datasets.pool import Pool
from ppdata.datasets.section import DatasetOptions, Placement
from ppdata.imaug.base import current_user_call
from ppdata.imaug.chain import Chain, Observer, run_operators
from ppdata.imaug.create import AnyOperator, build_operators
from ppdata.imaug.rec.label_order import find_line_encoder, label_order_in
from ppdata.pixels.lazy.arrays import compute_all
from ppdata.sources.base import Source
from ppdata.sources.part import Part
from ppdata.text.direction import LabelOrder

READ_STEP = "read"  # the name under which an observer sees the record
_TRIES_FOR_AN_EXTRA_SAMPLE = 10
_KEY_BITS = 62  # of a random key


class ListedBatching(NamedTuple):
    """How to make batches for a format that lists the size of each image."""

    batch_size: int
    drops_smaller_batches: bool


class Dataset(BaseDataSet):
    """Sources and one chain of operators.

    An *index* counts all the records of the sources. A *position* counts only those that one epoch uses. The two
    differ only under `ratio_list`.
    """

    by_width = False  # whether a batch holds lines of similar aspect ratio (`ds_width`)
    listed_batching: ListedBatching | None = None
    default_shape: ClassVar[tuple[int, int] | None] = None  # for indexing a multi-scale dataset that has no sampler
    default_label_order: ClassVar[LabelOrder | None] = None
    reading_seeds_global_generators = False  # if true, whoever reads a record must restore `random` afterwards

    def __init__(
        self,
        sources: Sequence[Source],
        settings: DatasetOptions,
        global_config: Mapping[str, Any] | None,
        placement: Placement,
    ) -> None:
        for source in sources:
            for notice in source.notices:
                placement.surroundings.logger.warning(notice)
        self.where = placement.where
        self.is_training = placement.mode == "Train"
        self.shape = placement.shape or self.default_shape
        self.max_bad_ratio = settings.max_bad_ratio
        self.seed = seed_of(global_config or {})
        self.sources = self.sources_of_this_mode(sources, settings, placement)
        self.records = JoinedSources(self.sources)
        self.pool = _create_pool(self.sources, settings, self.where)

        where = f"{self.where}.transforms"
        given_order = settings.label_order or label_order_in(global_config or {})
        self.label_order = given_order or self.default_label_order
        operator_globals = with_label_order(global_config or {}, self.label_order)
        operators = build_operators(settings.transforms or [], operator_globals, where, placement.surroundings)
        if given_order == "logical":
            _warn_if_order_is_ignored(operators, placement)
        self.ops = self.complete_operators(operators)  # PaddleOCR's name
        self.chain = Chain(self.ops, settings.ext_op_transform_idx, self.shape is not None, where)
        record_keys = self.sources[0].keys
        if record_keys is not None:
            self.chain.check_keys(record_keys)
        self.has_user_code = self.chain.has_user_code
        self.max_read_threads = min(source.whole.max_read_threads for source in self.sources)

    def sources_of_this_mode(
        self, sources: Sequence[Source], settings: DatasetOptions, placement: Placement
    ) -> Sequence[Source]:
        """Under `validation_split`, these are parts of the sources."""
        if not settings.validation_split:
            return sources
        seed = settings.split_seed if settings.split_shuffle else None
        return [Part(source, settings.validation_split, seed, self.is_training) for source in sources]

    @property
    def is_plain(self) -> bool:
        """Whether this is a user's class with only a length and indexing, or another whose records are unknown."""
        return not self.sources[0].keys

    @property
    def can_measure_images(self) -> bool:
        """Whether `measure_image` can tell the size of the images, so that a plan can group them by size."""
        return True

    def complete_operators(self, operators: list[AnyOperator]) -> list[AnyOperator]:
        """The operators to run. A format may add some to those of the config."""
        return operators

    def refuse_size(self, size: tuple[int, int]) -> BadSample | None:
        """With `listed_batching`: why a sample of this listed (height, width) is left out, or None if it is used."""
        return None

    def describe(self) -> dict[str, Any]:
        """The contents of `info_dict`, or an empty dict if the chain has no label encoder."""
        for operator in self.ops:
            if hasattr(operator, "character"):
                return {"character": operator.character, "vocab_size": len(operator.character)}
        return {}

    @property
    def datasets(self) -> Sequence["Dataset"]:  # type: ignore[override]
        return [self]

    def __len__(self) -> int:
        return len(self.pool)

    def __getitem__(self, position: Any) -> FinishedSample:
        """One finished sample. It stays the same within an epoch, and outside training it is always the same.

        `position` may also have PaddleOCR's multi-scale form: (width, height, position, aspect ratio).
        """
        shape = self.shape
        if isinstance(position, tuple | list):
            width, height, position, ratio = position
            if self.by_width and ratio is not None:
                width = height * max(1, round(ratio))
            shape = height, width
        call = current_user_call.get()
        if call is None:
            epoch = 0
            if self._epoch_keeper and self.is_training:
                epoch = self._epoch_keeper.epoch
            index = self._index_at(position, epoch)
            context = Context(derive_key(self.seed, "sample", epoch, index), epoch, shape)
        else:
            # A user's dataset, such as a subclass, is asking. The epoch and the draws are those of its own sample.
            # Saved loader states count its positions, so a position always means the same record.
            index = self._index_at(position, 0)
            context = Context(call.context.rng.getrandbits(_KEY_BITS), call.context.epoch, shape)
        try:
            sample = compute_all(self.make_sample(index, context))
        except BadSample as problem:
            detail = f"{self.records.locate(index)}: {problem.detail}"
            raise BadSample(problem.reason, detail, problem.fix) from problem
        if call is not None:
            call.context.notes += context.notes
        return sample

    def _index_at(self, position: int, epoch: int) -> int:
        positions = np.array([self._checked_position(position)])
        return int(self.pool.select(positions, derive_key(self.seed, "pass", epoch, 0))[0])

    def make_sample(
        self, index: int, context: Context, observe: Observer | None = None, augment: bool = True
    ) -> FinishedSample:
        """Read one record and run the whole chain on it, outside any batch.

        `observe` sees the sample after the read and after each operator.
        """
        context.draw_extra_sample = partial(self.draw_extra_sample, index, context.epoch)
        self._tell_paddleocr_epoch(context)
        operators = self.chain.operators if augment else self.chain.without_augmentation()
        # Seeding is slow. `check` turns `augment` off, and does not need the draws that training would get.
        must_seed = self.has_user_code and augment
        with global_generators_preserved(must_seed):
            if must_seed:
                seed_global_generators(Random(derive_key("alone", context.key or 0)))
            sample = cast("Sample", self.records.read(index, context))
            if observe is not None:
                observe(READ_STEP, sample)
            return run_operators(operators, sample, context, observe)

    def run_head(self, record: Record, context: Context) -> FinishedSample:
        """Run the head of the chain, which is the operators that extra samples go through too.

        A batch runs the chain in two parts, the head and the tail. Between them, its samples can become each
        other's extra samples.
        """
        self._tell_paddleocr_epoch(context)
        sample: Sample = record  # type: ignore[assignment]  # `cast` would cost a call for each sample
        if not self.chain.head:
            return sample
        return run_operators(self.chain.head, sample, context)

    def run_tail(self, after_head: FinishedSample, context: Context) -> FinishedSample:
        return run_operators(self.chain.tail, after_head, context)

    def draw_extra_sample(
        self, own_index: int, epoch: int, rng: Random, pick: Callable[[Random], int] | None = None
    ) -> Sample | None:
        """A random good sample other than `own_index`, after the head of the chain.

        `pick` gives a random index. By default, it may be any index of the dataset.
        A bad sample is skipped without a report. It is reported when a batch holds it.
        """
        pick = pick or self.pool.pick
        for _ in range(_TRIES_FOR_AN_EXTRA_SAMPLE):
            index = pick(rng)
            if index == own_index:
                continue
            context = Context(rng.getrandbits(_KEY_BITS), epoch)
            try:
                return cast("Sample", self.run_head(self.records.read(index, context), context))
            except BadSample:
                continue
        return None

    def _tell_paddleocr_epoch(self, context: Context) -> None:
        if self.pool.has_fraction:
            context.paddleocr_epoch = context.epoch


def with_label_order(global_config: Mapping[str, Any], label_order: LabelOrder | None) -> Mapping[str, Any]:
    """`Global` as the operators of a dataset with this order see it."""
    if label_order is None:
        return global_config
    return {**global_config, "label_order": label_order}


def _warn_if_order_is_ignored(operators: Sequence[AnyOperator], placement: Placement) -> None:
    has_users_operator = not all(is_ppdata_code(type(operator)) for operator in operators)
    if has_users_operator and find_line_encoder(operators) is None:
        placement.surroundings.logger.warning(
            f"{placement.where}: label_order changes nothing, because ppdata finds no encoder for text lines. "
            "If one of your operators is such an encoder, give it the attribute `character`, a list of its tokens."
        )


def _create_pool(sources: Sequence[Source], settings: DatasetOptions, where: str) -> Pool:
    fractions = settings.ratio_list
    if fractions and len(fractions) == 1:
        fractions = fractions * len(sources)
    if fractions and len(fractions) != len(sources):
        raise ConfigError(
            f"{where}.ratio_list: expected one number, or one for each of {len(sources)} sources: {fractions}."
        )
    sizes = [len(source) for source in sources]
    pool = Pool(sizes, fractions)
    if len(pool) == 0:
        cause = "it is empty"
        if any(sizes):
            cause = f"ratio_list leaves none of its {sum(sizes)} samples"
        if settings.validation_split:
            cause += f" under validation_split: {settings.validation_split}"
        names = ", ".join(source.name for source in sources)
        raise DataError(f"{where}: {names}: {cause}.")
    return pool
