"""Saying what `check` could not see, because a user's or a checkout's code hides it."""

from collections.abc import Iterator, Sequence
from itertools import dropwhile

from ppdata.commands.check.tally import SourceTally
from ppdata.commands.check.vl import NOT_CHECKED
from ppdata.datasets.base import Dataset
from ppdata.imaug.base import Operator
from ppdata.imaug.user_operators import UserOperator


def unchecked_in(dataset: Dataset, tallies: Sequence[SourceTally]) -> Iterator[str]:
    where = dataset.where
    if dataset.is_plain:
        yield f"{where}: what the dataset's own code does to a sample before it returns it."
    if any(any(tally.image_tokens) for tally in tallies):
        yield f"{where}: {NOT_CHECKED}"
    steps = dataset.chain.operators
    names = _names_of_users_steps(steps)
    if not names:
        return
    # Our own encoders say what they drop.
    has_our_encoder = any(map(_is_our_encoder, steps))
    if not has_our_encoder and any(tally.labels_not_decoded for tally in tallies):
        yield (
            f"{where}: whether {names} drops or changes characters, since the labels cannot be decoded. "
            "An encoder can list its tokens in `character`, or have a method `decode(row)`."
        )
    if any(tally.pages_not_measured for tally in tallies):
        yield f"{where}: whether the text is too small after {names}. Look at it with `ppdata preview`."
    steps_from_keep_keys = list(dropwhile(lambda step: step.step_name != "KeepKeys", steps))
    if late_names := _names_of_users_steps(steps_from_keep_keys[1:]):
        yield f"{where}: what {late_names} changes after KeepKeys."


def _is_our_encoder(step: Operator) -> bool:
    if isinstance(step, UserOperator):
        return False
    return hasattr(step, "decode") or step.step_name.endswith("LabelEncode")


def _names_of_users_steps(steps: Sequence[Operator]) -> str:
    return " or ".join(dict.fromkeys(step.step_name for step in steps if isinstance(step, UserOperator)))
