"""Saving a position as a state, and finding that position again on any number of ranks."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Annotated, Any

from pydantic import Field, NonNegativeInt, PositiveInt

from ppdata.base.errors import ConfigError
from ppdata.base.options import option_names, options, parse
from ppdata.base.random_keys import derive_key
from ppdata.datasets.base import Dataset
from ppdata.sampling.plan import MixStart, Plan
from ppdata.sampling.planner import Replan
from ppdata.sampling.rest import RestOfEpoch, Stage, check_step
from ppdata.sampling.timetable import Timetable

STATE_VERSION = 2
_READABLE_VERSIONS = (1, 2)  # version 1 compares fewer of an LMDB's labels
_OTHER_PLAN = "other batch sizes, ratios or shuffling, or another sampler"
_StagesOfPass = tuple[tuple[PositiveInt, PositiveInt], ...]


@options
class _SavedPosition:
    """The numbers of a state. `stages` is there only in an epoch during which the world size has changed."""

    epoch: NonNegativeInt
    step: NonNegativeInt
    world_size: PositiveInt
    stages: Annotated[list[tuple[PositiveInt, NonNegativeInt]], Field(min_length=1)] | None = None
    mix_start: tuple[NonNegativeInt, tuple[NonNegativeInt, ...], PositiveInt, tuple[_StagesOfPass, ...]] | None = None


class States:
    """Writes and reads the states of one loader. All ranks write the same state.

    A state's `plan`, `order` and `mix_start` describe the plan with which its epoch began.
    """

    def __init__(self, datasets: Sequence[Dataset], plan: Plan, replan: Replan) -> None:
        """`plan` is the one that the loader was built with."""
        self._datasets = datasets
        self._built_plan = plan
        self._settings = plan.settings
        self._replan = replan
        # A trainer may ask for a state after every step, so the hashes are kept.
        self._data_hash_by_version: dict[int, str] = {}
        self._last_plan_and_hash: tuple[Plan, str] | None = None

    def write(self, timetable: Timetable, epoch: int, step: int) -> dict[str, Any]:
        world_size = self._settings.world_size
        rest = timetable.rest_in(epoch)
        first_plan = timetable.plan if rest is None else rest.first_plan
        stages = [Stage(world_size, step - timetable.first_step_in(epoch))]
        if rest is not None:
            stages = rest.earlier_stages + stages
        state: dict[str, Any] = {
            "version": STATE_VERSION,
            "epoch": epoch,
            "step": step,
            "world_size": world_size,
            "seed": self._settings.seed,
            "data": self._data_hash(STATE_VERSION),
            "plan": self._plan_hash(first_plan),
        }
        order_hash = first_plan.hash_of_user_orders(epoch, stages[0].steps)
        if order_hash is not None:
            state["order"] = order_hash
        if rest is not None:
            state["stages"] = [list(stage) for stage in stages]
        start = first_plan.settings.mix_start
        if start is not None:
            stages_of_passes = [[list(stage) for stage in of_pass] for of_pass in start.stages_of_passes]
            state["mix_start"] = [start.epoch, list(start.slots), start.first_world_size, stages_of_passes]
        return state

    def read(self, state: Mapping[str, Any]) -> tuple[Timetable, int, int]:
        """The timetable with which this rank goes on, and the epoch and the step of its next batch."""
        self._check_seed_and_data(state)
        numbers = {key: state[key] for key in option_names(_SavedPosition) if key in state}
        saved = parse(_SavedPosition, numbers, "state_dict")
        epoch = saved.epoch
        stages = [Stage(*stage) for stage in saved.stages or [(saved.world_size, saved.step)]]
        first_plan = self._find_first_plan(state, saved, stages[0])

        # The last stage simply goes on if the world size is still the same.
        rank = self._settings.rank
        world_size = self._settings.world_size
        steps_done = 0
        if stages[-1].world_size == world_size:
            steps_done = stages.pop().steps
        if not stages:  # the whole epoch has had this world size
            check_step(steps_done, first_plan.steps)
            return Timetable(first_plan), epoch, steps_done
        if stages[0].steps == 0:  # the epoch has not begun, so it is planned for this world size
            return Timetable(self._plan_for(world_size, first_plan.mix_start_at(epoch))), epoch, 0
        if stages[-1].steps == 0:  # a run that did nothing need not be remembered
            stages.pop()
        rest = RestOfEpoch(first_plan, epoch, stages, rank, world_size)
        check_step(steps_done, rest.steps)
        timetable = Timetable(self._plan_for(world_size, first_plan.mix_start_at(epoch + 1)), rest)
        return timetable, epoch, timetable.first_step_in(epoch) + steps_done

    def _check_seed_and_data(self, state: Mapping[str, Any]) -> None:
        if not isinstance(state, Mapping) or "version" not in state:
            raise ConfigError(f"Expected a loader's state_dict(), but got {state!r:.200}.")
        if state["version"] not in _READABLE_VERSIONS:
            raise ConfigError(f"This loader state has version {state['version']!r}. Upgrade ppdata to read it.")
        if state.get("seed") != self._settings.seed:
            raise _saved_with(f"the seed {state.get('seed')}, not {self._settings.seed}")
        if state.get("data") != self._data_hash(state["version"]):
            raise _saved_with("other data")

    def _find_first_plan(self, state: Mapping[str, Any], saved: _SavedPosition, first_stage: Stage) -> Plan:
        """Make the plan with which the saved epoch began, and check that it is still the same."""
        world_size = self._settings.world_size
        cannot_replan = first_stage.world_size != world_size and not self._built_plan.knows_other_ranks
        if cannot_replan:
            plan = self._built_plan
        else:
            mix_start = None if saved.mix_start is None else MixStart(*saved.mix_start)
            try:
                plan = self._plan_for(first_stage.world_size, mix_start)
            except ConfigError as error:  # the config that saved the state did have a plan for that world size
                raise _saved_with(_OTHER_PLAN) from error
        if state.get("plan") != self._plan_hash(plan):
            raise _saved_with(_OTHER_PLAN)
        if cannot_replan:
            if first_stage.steps > 0:
                raise ConfigError(
                    f"This loader state was saved in the middle of an epoch with a world size of "
                    f"{first_stage.world_size}, not {world_size}. The PaddleOCR checkout's sampler gives only its own "
                    "rank's batches, so ppdata cannot know which samples are left. Finish the epoch with the old world "
                    f"size, or start the next one with set_epoch({saved.epoch + 1})."
                )
        elif state.get("order") != plan.hash_of_user_orders(saved.epoch, first_stage.steps):
            raise ConfigError(
                f"This loader state was saved with another order from the sampler for epoch {saved.epoch}. "
                "Undo the change to the sampler, or start a new epoch with set_epoch()."
            )
        return plan

    def _plan_for(self, world_size: int, mix_start: MixStart | None) -> Plan:
        rank = self._settings.rank if world_size == self._settings.world_size else 0
        settings = replace(self._settings, rank=rank, world_size=world_size, mix_start=mix_start)
        return self._built_plan if settings == self._settings else self._replan(settings)

    def _data_hash(self, version: int) -> str:
        if version not in self._data_hash_by_version:
            fingerprints = [source.fingerprint(version) for dataset in self._datasets for source in dataset.sources]
            self._data_hash_by_version[version] = f"{derive_key(*fingerprints):x}"
        return self._data_hash_by_version[version]

    def _plan_hash(self, plan: Plan) -> str:
        if self._last_plan_and_hash is None or self._last_plan_and_hash[0] is not plan:
            self._last_plan_and_hash = (plan, f"{derive_key(json.dumps(plan.description())):x}")
        return self._last_plan_and_hash[1]


def _saved_with(difference: str) -> ConfigError:
    return ConfigError(
        f"This loader state was saved with {difference}, so its position would mean other samples here. "
        "Undo the change, or start a new epoch with set_epoch()."
    )
