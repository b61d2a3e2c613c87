"""All the batches of one rank, in one epoch after another."""

from ppdata.sampling.plan import Plan, PlannedBatch
from ppdata.sampling.rest import RestOfEpoch


class Timetable:
    """Follows the plan, except in an epoch that began on another number of ranks.

    The rest of such an epoch is numbered so that it ends where a whole epoch would. So if an epoch has 100 steps, and
    the rest needs 30, those are the steps 70 to 99. A rest that needs 120 steps makes that one epoch longer.

    A timetable never changes. So a worker's copy is right for as long as the loader keeps the same timetable.
    """

    def __init__(self, plan: Plan, rest: RestOfEpoch | None = None) -> None:
        self.plan = plan
        self.rest = rest

    def rest_in(self, epoch: int) -> RestOfEpoch | None:
        return self.rest if self.rest is not None and self.rest.epoch == epoch else None

    def steps_in(self, epoch: int) -> int:
        rest = self.rest_in(epoch)
        return self.plan.steps if rest is None else max(self.plan.steps, rest.steps)

    def first_step_in(self, epoch: int) -> int:
        rest = self.rest_in(epoch)
        return 0 if rest is None else self.steps_in(epoch) - rest.steps

    def dropped_in(self, epoch: int) -> int:
        """How many samples the epoch does not reach, over all ranks."""
        rest = self.rest_in(epoch)
        return self.plan.dropped if rest is None else rest.first_plan.dropped

    def share_done(self, epoch: int, step: int) -> float:
        """How much of the epoch is done before this step, from 0 to 1."""
        rest = self.rest_in(epoch)
        if rest is None:
            return step / self.plan.steps
        return rest.share_done(step - self.first_step_in(epoch))

    def draw(self, epoch: int, step: int) -> tuple[Plan, PlannedBatch]:
        """The batch, and the plan that made it. Only that plan can find substitutes for its samples."""
        rest = self.rest_in(epoch)
        first_step = self.first_step_in(epoch)
        if rest is None or step < first_step:
            return self.plan, self.plan.draw(epoch, step)
        return rest.draw(step - first_step)

    def number_of(self, epoch: int, step: int) -> int:
        """A batch's number counts on across epochs."""
        number = epoch * self.plan.steps + step
        if self.rest is not None and epoch > self.rest.epoch:
            number += self.steps_in(self.rest.epoch) - self.plan.steps
        return number

    def epoch_and_step_of(self, number: int) -> tuple[int, int]:
        if self.rest is not None:
            epoch = self.rest.epoch
            step = number - self.number_of(epoch, 0)
            if step >= self.steps_in(epoch):
                later_epochs, step = divmod(step - self.steps_in(epoch), self.plan.steps)
                return epoch + 1 + later_epochs, step
            if step >= 0:
                return epoch, step
        return divmod(number, self.plan.steps)
