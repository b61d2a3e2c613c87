"""Choosing the plan for a dataset or a mix."""

from collections.abc import Callable
from functools import partial

import numpy as np

from ppdata.base.errors import ConfigError
from ppdata.base.report import Failure
from ppdata.datasets.balanced import Mix
from ppdata.datasets.base import Dataset
from ppdata.datasets.interface import BaseDataSet
from ppdata.sampling.by_width import WidthPlan
from ppdata.sampling.checkout_plan import CheckoutPlan, SamplerNeedsItsLoader
from ppdata.sampling.grouped import GroupedPlan, Grouping
from ppdata.sampling.grouper import NO_LIMIT, Grouper, find_page_resizer
from ppdata.sampling.mix import MixPlan
from ppdata.sampling.plan import PassPlan, Plan, PlanSettings
from ppdata.sampling.samplers import (
    CheckoutSampler,
    MultiScaleSampler,
    PixelBudgetSampler,
    Sampler,
    UserSampler,
    multi_scale_of,
)
from ppdata.sampling.schedule import Scale, Schedule
from ppdata.sampling.shard_planning import check_cache_fits, pool_in_windows
from ppdata.sampling.user_order import UserOrder

# PaddleOCR's DyMaskCollator, for the model CAN, keeps a padded image within this area.
_MAX_PADDED_AREA_OF_DY_MASK = 1600 * 320

# One of the methods of `Grouper`. It takes the grouper and the indices to group.
_GroupingMethod = Callable[[Grouper, np.ndarray], Grouping]
# Makes the plan for the same config again, with the settings of another run.
Replan = Callable[[PlanSettings], Plan]


class Planner:
    """Chooses and makes the plan. The first case that applies decides:

    1. A checkout's sampler makes whole batches, and gets a `CheckoutPlan`.
    2. A user's sampler decides the order. It gets a `MixPlan` for a mix in training, and otherwise a `PassPlan`.
    3. `ds_width` gets a `WidthPlan`.
    4. Batches that must follow from image sizes get a `GroupedPlan`.
    5. A mix in training gets a `MixPlan`.
    6. Everything else gets a `PassPlan`.

    In the last two cases, a dataset of shards gets a `ShardPool`, which shuffles in windows.
    """

    def __init__(self, dataset: BaseDataSet, settings: PlanSettings, max_bad_ratios: list[float]) -> None:
        self._datasets = dataset.datasets
        self._settings = settings
        self._max_bad_ratios = max_bad_ratios
        self._pools = [single.pool for single in self._datasets]
        # Outside training, a mix uses each sample once, and its shares do not apply.
        self._mix = dataset if isinstance(dataset, Mix) and settings.training else None
        self.excluded: list[Failure] = []  # the samples that the plan leaves out of every epoch

    def plan(self, sampler: Sampler | None, batch_size: int | None, collate_fn: object, where: str) -> Plan:
        """`where` is the place of the `loader` section, for error messages."""
        plan = self._choose_plan(sampler, batch_size, collate_fn, where)
        check_cache_fits(self._datasets, plan)
        return plan

    def _choose_plan(self, sampler: Sampler | None, batch_size: int | None, collate_fn: object, where: str) -> Plan:
        if isinstance(sampler, CheckoutSampler):
            return self._plan_by_checkout(sampler)
        for dataset in self._datasets:
            if isinstance(sampler, UserSampler):
                _check_fits_user_sampler(dataset, sampler)
            _check_who_chooses_shapes(dataset, sampler)
        schedule = self._schedule(sampler, batch_size, where)
        if isinstance(sampler, UserSampler):
            return self._plan_without_sizes(schedule, sampler)
        if isinstance(sampler, MultiScaleSampler):
            if self._datasets[0].by_width:
                return self._plan_by_width(schedule, sampler)
            return self._plan_without_sizes(schedule)
        method = self._grouping_method(sampler, schedule.scales[0].size, collate_fn, where)
        if method is None:
            return self._plan_without_sizes(schedule)
        return self._grouped_plan(schedule, method)

    def _schedule(self, sampler: Sampler | None, batch_size: int | None, where: str) -> Schedule:
        multi_scale = multi_scale_of(sampler)
        if multi_scale is not None:
            return Schedule(multi_scale.batch_scales(self._settings.training))
        if batch_size is None:
            raise ConfigError(f"{where}.batch_size_per_card: this setting is required.")
        return Schedule([Scale(batch_size)])

    def _grouping_method(
        self, sampler: PixelBudgetSampler | None, batch_size: int, collate_fn: object, where: str
    ) -> _GroupingMethod | None:
        """How to make batches from the sizes of the images. None if the sizes do not matter, or cannot be known."""
        limits_padded_area = collate_fn == "DyMaskCollator"
        max_padded_area = _MAX_PADDED_AREA_OF_DY_MASK if limits_padded_area else NO_LIMIT
        if sampler is not None:
            if not self._can_measure_images():
                raise ConfigError(
                    f"{where}: PixelBudgetSampler needs samples that are dicts with an `image`, since it must measure "
                    "the images. Let the dataset give such samples, or remove the sampler."
                )
            max_padded_area = sampler.max_padded_area or max_padded_area
            return partial(Grouper.by_pixel_budget, sampler=sampler, max_padded_area=max_padded_area)
        # Saved loader states of a user's plain dataset count on batches that ignore the sizes.
        if any(dataset.is_plain for dataset in self._datasets):
            return None
        # In a mix, grouping would take each batch from only one dataset. The shares in a batch matter more.
        if limits_padded_area and batch_size > 1 and self._mix is None:
            return partial(Grouper.by_padded_area, max_padded_area=max_padded_area)
        if all(dataset.listed_batching for dataset in self._datasets):
            return Grouper.by_listed_size
        has_pages = any(find_page_resizer(dataset) is not None for dataset in self._datasets)
        if has_pages and batch_size > 1 and not self._settings.training:
            return Grouper.by_page_shape
        return None

    def _can_measure_images(self) -> bool:
        return all(dataset.can_measure_images for dataset in self._datasets)

    def _plan_without_sizes(self, schedule: Schedule, sampler: UserSampler | None = None) -> Plan:
        settings = self._settings
        orders = []
        if sampler is not None:
            for number, dataset in enumerate(self._datasets):
                orders.append(UserOrder(sampler, dataset, number, settings.seed, settings.training))
        pools = self._pools if orders else [pool_in_windows(dataset, settings) for dataset in self._datasets]
        if self._mix is None:
            return PassPlan(pools, schedule, settings, orders)
        return MixPlan(pools, schedule, settings, self._mix.ratios, self._mix.steps_per_epoch, orders)

    def _plan_by_checkout(self, sampler: CheckoutSampler) -> Plan:
        dataset = self._datasets[0]
        if self._mix is not None or dataset.is_plain or dataset.listed_batching is not None:
            raise SamplerNeedsItsLoader("ppdata runs a checkout's sampler only on one dataset of single samples")
        return CheckoutPlan(dataset, sampler, self._settings)

    def _plan_by_width(self, schedule: Schedule, sampler: MultiScaleSampler) -> Plan:
        dataset = self._datasets[0]  # a mix refuses ds_width, so there is no other
        aspect_ratios = np.concatenate([source.aspect_ratios() for source in dataset.sources])
        return WidthPlan(dataset.pool, schedule, self._settings, aspect_ratios, sampler.max_w)

    def _grouped_plan(self, schedule: Schedule, method: _GroupingMethod) -> Plan:
        batch_size = schedule.scales[0].size
        groupings = []
        for number, dataset in enumerate(self._datasets):
            grouper = Grouper(dataset, number, self._settings, batch_size, self._max_bad_ratios[number])
            indices_by_fraction = dataset.pool.by_fraction()
            groupings.append({fraction: method(grouper, indices) for fraction, indices in indices_by_fraction.items()})
            self.excluded += grouper.excluded
        if self._mix is None:
            return GroupedPlan(self._pools, schedule, self._settings, groupings)
        mix = self._mix
        return GroupedPlan(self._pools, schedule, self._settings, groupings, mix.ratios, mix.steps_per_epoch)


def _check_who_chooses_shapes(dataset: Dataset, sampler: Sampler | None) -> None:
    """Either the sampler chooses the shape of the images, or the dataset does."""
    is_multi_scale = multi_scale_of(sampler) is not None
    if is_multi_scale and dataset.shape is None:
        raise ConfigError(
            f"{dataset.where}: this dataset makes its own shapes, so it cannot have a `sampler` with `scales`. "
            "Use a MultiScaleDataSet, or do without the scales."
        )
    needs_shapes = dataset.shape is not None or dataset.by_width
    if needs_shapes and not is_multi_scale:
        if isinstance(sampler, UserSampler):
            raise ConfigError(
                f"{sampler.where}.scales: this setting is required, since {dataset.where} is multi-scale."
            )
        raise ConfigError(f"{dataset.where}: MultiScaleDataSet and ds_width need a MultiScaleSampler in `sampler`.")


def _check_fits_user_sampler(dataset: Dataset, sampler: UserSampler) -> None:
    """A user's sampler decides alone which samples an epoch has, and in which order."""
    if dataset.by_width:
        raise ConfigError(
            f"{dataset.where}.ds_width: this sorts the samples, but {sampler.name} decides their order. "
            "Remove ds_width, or use MultiScaleSampler."
        )
    if dataset.pool.has_fraction:
        raise ConfigError(
            f"{dataset.where}.ratio_list: a ratio below 1 chooses the samples of an epoch, but {sampler.name} does "
            "that. Remove ratio_list, and let the sampler leave samples out."
        )
    if dataset.listed_batching is not None:
        raise ConfigError(
            f"{dataset.where}: this dataset makes its batches from the sizes that it lists, so it cannot follow the "
            f"order of {sampler.name}. Remove the sampler."
        )
