"""Choosing the plan for a dataset, and measuring the samples where the plan needs that."""

from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np

from ppdata.base.errors import BadSample, ConfigError, DataError
from ppdata.base.report import Failure, commonest
from ppdata.datasets.balanced import Mix
from ppdata.datasets.base import Dataset
from ppdata.datasets.interface import BaseDataSet
from ppdata.datasets.measuring import measure_image, measure_label
from ppdata.sampling.by_width import WidthPlan
from ppdata.sampling.grouped import NO_LIMIT, GroupedPlan, Grouping, SameShape, WithinBudget
from ppdata.sampling.mix import MixPlan
from ppdata.sampling.plan import PassPlan, Plan, PlanSettings
from ppdata.sampling.samplers import MultiScaleSampler, PixelBudgetSampler, Sampler
from ppdata.sampling.schedule import Scale, Schedule

_CAN_PADDED_AREA = 1600 * 320


class Planner:
    def __init__(self, dataset: BaseDataSet, order: PlanSettings, bad_ratios: list[float]) -> None:
        self._dataset = dataset
        self._members = dataset.datasets
        self._order = order
        self._bad_ratios = bad_ratios
        self._pools = [member.pool for member in self._members]
        self._mix = dataset if isinstance(dataset, Mix) and order.training else None
        self.excluded: list[Failure] = []  # samples that no epoch will hold

    def plan(self, sampler: Sampler | None, size: int | None, collate_fn: Any, where: str) -> Plan:
        self._check_shapes(isinstance(sampler, MultiScaleSampler))
        if isinstance(sampler, MultiScaleSampler):
            schedule = Schedule(sampler.batch_scales(self._order.training))
            if not self._members[0].by_width:
                return self._plain(schedule)
            ratios = np.concatenate([source.aspect_ratios() for source in self._members[0].sources])
            return WidthPlan(self._pools[0], schedule, self._order, ratios, sampler.max_w)
        if size is None:
            raise ConfigError(f"{where}.batch_size_per_card: this setting is required.")
        # A user's dataset gives only finished samples, whose files we cannot measure.
        if sampler and not all(member.sources[0].keys for member in self._members):
            raise ConfigError(f"{where}: PixelBudgetSampler needs one of ppdata's own datasets.")
        if not all(member.sources[0].keys for member in self._members):
            return self._plain(Schedule([Scale(size)]))
        padded = _CAN_PADDED_AREA if collate_fn == "DyMaskCollator" else NO_LIMIT
        if sampler is not None:
            limits = sampler.max_pixels, sampler.max_padded_area or padded
            return self._grouped(size, partial(self._within_budget, size, limits, sampler))
        if padded < NO_LIMIT and size > 1 and not self._mix:
            return self._grouped(size, partial(self._within_budget, size, (NO_LIMIT, padded), None))
        if all(member.own_batches for member in self._members):
            return self._grouped(size, self._as_listed)
        if not self._order.training and size > 1 and any(map(_page_resizer, self._members)):
            return self._grouped(size, partial(self._pages_by_shape, size))
        return self._plain(Schedule([Scale(size)]))

    def _check_shapes(self, is_multi_scale: bool) -> None:
        for member in self._members:
            if not is_multi_scale and (member.shape or member.by_width):
                raise ConfigError(
                    f"{member.where}: MultiScaleDataSet and ds_width need a MultiScaleSampler in `sampler`."
                )
            if is_multi_scale and member.shape is None:
                raise ConfigError(f"{member.where}: this dataset makes its own shapes, so it cannot have a `sampler`.")

    def _plain(self, schedule: Schedule) -> Plan:
        if self._mix:
            return MixPlan(self._pools, schedule, self._order, self._mix.ratios, self._mix.steps_per_epoch)
        return PassPlan(self._pools, schedule, self._order)

    def _grouped(self, size: int, group: Callable[[int, np.ndarray], Grouping]) -> Plan:
        groupings = [
            {fraction: group(member, indices) for fraction, indices in pool.by_fraction().items()}
            for member, pool in enumerate(self._pools)
        ]
        shares = (self._mix.ratios, self._mix.steps_per_epoch) if self._mix else (None, None)
        return GroupedPlan(self._pools, Schedule([Scale(size)]), self._order, groupings, *shares)

    def _sizes(self, member: int, indices: np.ndarray) -> list[tuple[int, int] | None]:
        keys = self._order.sample_keys(0, 0, member, listed := indices.tolist())
        return [measure_image(self._members[member], index, key) for index, key in zip(listed, keys, strict=True)]

    def _as_listed(self, member: int, indices: np.ndarray) -> Grouping:
        dataset = self._members[member]
        assert dataset.own_batches
        size, whole_only = dataset.own_batches
        shapes = {}
        for index in indices.tolist():
            source, own_index = dataset.records.source_of(index)
            if problem := dataset.refuse_size(shape := source.listed_size(own_index)):
                self.excluded.append(dataset.records.describe_failure(member, index, problem))
            else:
                shapes[index] = shape
        grouping = SameShape(shapes, shapes.values(), size, whole_only)
        if not len(grouping):
            raise ConfigError(
                f"{dataset.where}: no {size} of its {len(shapes)} samples in range have one size, so an epoch would "
                "have no batch. Lower batch_size_per_pair, or set keep_smaller_batches: true."
            )
        return grouping

    def _pages_by_shape(self, size: int, member: int, indices: np.ndarray) -> Grouping:
        """Padding a page would misplace its boxes."""
        dataset, shapes = self._members[member], self._sizes(member, indices)
        # A user's code may do anything with the size, but will do the same for equal sizes.
        if (resizer := _page_resizer(dataset)) and not dataset.chain.has_user_code:
            shapes = [shape and resizer.output_size(*shape) for shape in shapes]
        return SameShape(indices.tolist(), shapes, size)

    def _within_budget(
        self, size: int, limits: tuple[int, int], sampler: PixelBudgetSampler | None, member: int, indices: np.ndarray
    ) -> Grouping:
        order, found = self._order, self._sizes(member, indices)
        known = [shape for shape in found if shape and shape[0] * shape[1] <= limits[0]] or [(1, 1)]
        sizes = np.zeros((indices.max() + 1, 2), np.int64)
        # A sample without a size is bad. It borrows one, so that such samples do not gather in one batch.
        sizes[indices] = [shape or known[at % len(known)] for at, shape in enumerate(found)]
        areas = sizes.prod(axis=1)
        if sampler and order.training:
            indices = self._admit(member, indices, sizes, sampler)
        if sampler:
            indices, reach = indices[np.argsort(areas[indices], kind="stable")], 2 * size
        else:
            reach = len(indices)
            if order.shuffle:
                indices = np.random.default_rng(order.key("first groups", 0)).permutation(indices)
        return WithinBudget(indices, sizes, size, limits, reach, order.world_size)

    def _admit(self, member: int, indices: np.ndarray, sizes: np.ndarray, sampler: PixelBudgetSampler) -> np.ndarray:
        dataset, failures, admitted = self._members[member], [], []
        for index, (height, width) in zip(indices.tolist(), sizes[indices].tolist(), strict=True):
            tokens = 0
            with suppress(BadSample):
                source, index_in_source = dataset.records.source_of(index)
                tokens = measure_label(dataset, source.label(index_in_source))
            if height * width > sampler.max_pixels:
                fix = f"Raise the sampler's max_pixels, which is {sampler.max_pixels}."
                failures.append(
                    dataset.records.describe_failure(
                        member, index, BadSample("over the pixel budget", f"{width}x{height}", fix)
                    )
                )
            elif tokens > sampler.max_tokens:
                fix = f"Raise the sampler's max_tokens, which is {sampler.max_tokens}."
                failures.append(
                    dataset.records.describe_failure(
                        member, index, BadSample("label too long", f"{tokens} tokens", fix)
                    )
                )
            else:
                admitted.append(index)
        if not admitted or len(failures) > self._bad_ratios[member] * len(indices):
            reasons = commonest(Counter(case.reason for case in failures), {case.reason: case for case in failures})
            raise DataError(
                f"{dataset.where}: the sampler leaves out {len(failures)} of {len(indices)} samples, which is above "
                f"max_bad_ratio. {reasons}"
            )
        self.excluded += failures
        return np.array(admitted)


def _page_resizer(member: Dataset) -> Any:
    """By name, since it may be a fork's."""
    return next((op for op in member.ops if type(op).__name__ == "DetResizeForTest"), None)
