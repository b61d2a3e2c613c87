"""The training loop."""

import math
import time
from collections.abc import Iterator, Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import paddle
from pydantic import PositiveInt
from tqdm import tqdm

from ppdata.adapters.paddle import current_ranks
from ppdata.base.errors import ConfigError, DataError, PpdataError, suggest
from ppdata.base.log import DEFAULT_LOGGER
from ppdata.base.options import as_mapping, option_names, options, parse
from ppdata.base.random_keys import derive_key, seed_of
from ppdata.builder import build_dataloader
from ppdata.commands.train.checkpoint import BEST, LATEST, Checkpoints
from ppdata.commands.train.optimizer import OptimizerOptions
from ppdata.commands.train.stopping import Stopped, StopRequest
from ppdata.commands.train.task import Batch, field_names
from ppdata.commands.train.tasks import create_task
from ppdata.examples.paths import ConfigPath
from ppdata.imaug.common.encoder import Encoder


@options
class RunOptions:
    """The keys of `Global` that the trainer reads."""

    epoch_num: PositiveInt
    save_model_dir: ConfigPath = Path("output")
    use_gpu: bool = True
    checkpoints: ConfigPath | None = None
    pretrained_model: ConfigPath | None = None
    eval_epoch_step: PositiveInt = 1


def train(config: Mapping[str, Any]) -> "Trainer":
    """Train to `Global.epoch_num`. On SIGINT or SIGTERM, save and raise `Stopped`."""
    # Paddle numbers parameters through the process, and the optimizer's state is keyed by those names.
    with ExitStack() as cleanup, paddle.utils.unique_name.guard():
        trainer = Trainer(config, cleanup)
        trainer.run()
    return trainer


class Trainer:
    def __init__(self, config: Mapping[str, Any], cleanup: ExitStack) -> None:
        self.task = task = create_task(config)
        given = as_mapping(config.get("Global"), "Global")
        ours = {key: given[key] for key in option_names(RunOptions) if given.get(key) not in (None, "")}
        self.settings = settings = parse(RunOptions, ours, "Global")
        self._indicator = as_mapping(config.get("Metric"), "Metric").get("main_indicator", task.indicators[0])
        if self._indicator not in task.indicators:
            raise ConfigError(f"Metric.main_indicator: unknown score. {suggest(self._indicator, task.indicators)}")
        optimizer_settings = parse(OptimizerOptions, config.get("Optimizer"), "Optimizer")
        self._schedule = optimizer_settings.schedule()
        self._seed = seed_of(given)
        self._logger = DEFAULT_LOGGER

        has_gpu = paddle.is_compiled_with_cuda() and paddle.device.cuda.device_count() > 0
        paddle.set_device("gpu" if settings.use_gpu and has_gpu else "cpu")
        self._rank, self._world_size = current_ranks()
        if self._world_size > 1:
            paddle.distributed.init_parallel_env()
        self._stop = StopRequest(self._world_size)

        self.loader = cleanup.enter_context(build_dataloader(config, "Train"))
        self._train_keys = field_names(self.loader, task.train_keys)
        self.eval_loader = cleanup.enter_context(build_dataloader(config, "Eval")) if config.get("Eval") else None
        if self.eval_loader:
            self._eval_keys = field_names(self.eval_loader, task.eval_keys)

        paddle.seed(derive_key(self._seed, "weights") % 2**31)
        self.model = task.build(config, self.loader.dataset)
        self._optimizer = optimizer_settings.create(self.model.parameters())
        encoders = (op for op in self.loader.dataset.datasets[0].ops if isinstance(op, Encoder))
        dictionary = next((encoder.character_dict_path for encoder in encoders), None)
        self._checkpoints = Checkpoints(settings.save_model_dir, self.model, self._optimizer, dictionary)
        self.best: dict[str, float] | None = None
        self.scores: dict[str, float] | None = None
        self.losses: list[float] = []  # the mean of each epoch of this run
        self._predictions: list[str] = []
        self._restore()
        self._position = self.loader.state_dict()  # after the last batch that changed the weights
        self._parallel_model = paddle.DataParallel(self.model) if self._world_size > 1 else self.model

    def run(self) -> None:
        last = self.settings.epoch_num
        self._logger.info(
            f"Training {type(self.task).__name__} on {paddle.get_device()}: {len(self.loader.dataset)} samples, "
            f"{len(self.loader)} steps an epoch" + f" on each of {self._world_size} ranks" * (self._world_size > 1)
        )
        with self._stop.listening():
            try:
                if self._position["epoch"] >= last:
                    self._logger.info(f"All {last} epochs are done. To go on, raise Global.epoch_num.")
                    self._evaluate()
                while (epoch := self._position["epoch"]) < last:
                    self._train_epoch(epoch)
                    if (epoch + 1) % self.settings.eval_epoch_step == 0 or epoch + 1 == last:
                        self._evaluate()
                    self._save(LATEST)
            except Stopped:
                self._save(LATEST)
                self._logger.info(f"Stopped. To go on, add: -o Global.checkpoints={self._checkpoints.folder / LATEST}")
                raise
        if self.best:
            self._logger.info("\n  ".join(["Some predictions:", *self._predictions]))
            self._logger.info(f"Best: {_format(self.best)}")
        self._logger.info(f"Checkpoints are in {self._checkpoints.folder}")

    def _restore(self) -> None:
        if self.settings.checkpoints:
            progress = self._checkpoints.resume(self.settings.checkpoints)
            try:
                if progress["meaning"] != self.task.meaning():
                    raise ConfigError("It was trained with another dictionary.")
                self.loader.set_state_dict(progress["loader"])
            except ConfigError as error:
                fix = "To start a new run from these weights, give them as Global.pretrained_model."
                raise ConfigError(f"Global.checkpoints: {error} {fix}") from None
            self.best = progress["best"]
            self._logger.info(f"Resuming epoch {progress['loader']['epoch'] + 1} at step {progress['loader']['step']}")
        elif self.settings.pretrained_model:
            self._checkpoints.start_from(self.settings.pretrained_model)

    def _train_epoch(self, epoch: int) -> None:
        self.model.train()
        title, first, steps = f"epoch {epoch + 1}/{self.settings.epoch_num}", self._position["step"], len(self.loader)
        batches = iter(self.loader)
        total = waited = 0.0
        start = time.perf_counter()
        with tqdm(desc=title, total=steps, initial=first, leave=False, disable=self._rank > 0 or None) as bar:
            for done, step in enumerate(range(first, steps), 1):
                asked = time.perf_counter()
                with self._stop.interruptible():
                    batch = dict(zip(self._train_keys, next(batches), strict=False))
                waited += time.perf_counter() - asked
                total += self._step(batch, epoch + step / steps)
                self._position = self.loader.state_dict()
                status = f"loss {total / done:.4f}, waiting for data {waited / (time.perf_counter() - start):.1%}"
                bar.set_postfix_str(status, refresh=False)
                bar.update()
                self._stop.check()
        self.losses.append(total / done)
        self._logger.info(f"{title}: {status}, {time.perf_counter() - start:.0f} s")

    def _step(self, batch: Batch, epoch: float) -> float:
        self._optimizer.set_lr(self._schedule.at(epoch, self.settings.epoch_num))
        loss = self.task.loss(self._parallel_model, batch)
        if not math.isfinite(value := loss.item()):
            raise PpdataError(f"The loss is {value} in epoch {int(epoch) + 1}. Lower Optimizer.lr.learning_rate.")
        loss.backward()
        self._optimizer.step()
        self._optimizer.clear_grad()
        return value

    def _evaluate(self) -> None:
        if self.eval_loader is None:
            return
        self._share_statistics()
        self.model.eval()
        with paddle.no_grad(), self._stop.interruptible():
            scores, self._predictions = self.task.evaluate(self.model, self._eval_batches())
        self._stop.check()
        self.scores = scores
        self._logger.info(f"eval: {_format(scores)}")
        if self.best is None or scores[self._indicator] >= self.best[self._indicator]:
            self.best = scores
            self._save(BEST)

    def _eval_batches(self) -> Iterator[Batch]:
        batch = None
        for batch in self.eval_loader or ():
            yield dict(zip(self._eval_keys, batch, strict=False))
            if self._stop.number:
                return
        if batch is None:
            raise DataError("Eval: every sample was left out, so there is nothing to score.")

    def _share_statistics(self) -> None:
        """Each rank's batch normalization has seen only its own batches."""
        if self._world_size > 1:
            for parameter in self.model.parameters():
                if parameter.stop_gradient:
                    paddle.distributed.broadcast(parameter, 0)

    def _save(self, name: str) -> None:
        self._share_statistics()
        if self._rank == 0:
            self._checkpoints.save(name, {"loader": self._position, "best": self.best, "meaning": self.task.meaning()})


def _format(scores: Mapping[str, float]) -> str:
    return ", ".join(f"{name} {value:.4f}" for name, value in scores.items())
