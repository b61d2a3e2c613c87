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
from ppdata.base.errors import ConfigError, PpdataError, suggest
from ppdata.base.log import DEFAULT_LOGGER
from ppdata.base.options import as_mapping, option_names, options, parse
from ppdata.base.random_keys import derive_key, seed_of
from ppdata.builder import build_dataloader
from ppdata.commands.models.weights import BEST, LATEST, WEIGHTS_ENDING, find_file, read_weights
from ppdata.commands.train.checkpoint import Checkpoints, Progress
from ppdata.commands.train.optimizer import OptimizerOptions
from ppdata.commands.train.stopping import Stopped, StopRequest
from ppdata.commands.train.task import NamedBatch, Task, check_has_fields, named_batches, with_names
from ppdata.commands.train.tasks import create_task
from ppdata.datasets.interface import BaseDataSet
from ppdata.examples.paths import ConfigPath
from ppdata.imaug.common.encoder import Encoder
from ppdata.loader.numpy_loader import NumpyLoader

_NUMBER_OF_PADDLE_SEEDS = 2**31


@options
class RunOptions:
    """The keys of `Global` that the trainer reads.

    Settings:
        epoch_num: the number of epochs, including those before a checkpoint that is resumed.
        save_model_dir: the folder for checkpoints.
        use_gpu: whether to use a GPU if Paddle has one.
        checkpoints: a checkpoint to resume.
        pretrained_model: a checkpoint whose weights start a new run. It is not read if `checkpoints` is set.
        eval_epoch_step: the number of epochs between two evaluations.
        save_batch_step: the number of steps between two checkpoints within an epoch.
    """

    epoch_num: PositiveInt
    save_model_dir: ConfigPath = Path("output")
    use_gpu: bool = True
    checkpoints: ConfigPath | None = None
    pretrained_model: ConfigPath | None = None
    eval_epoch_step: PositiveInt = 1
    save_batch_step: PositiveInt = 1000


def train(config: Mapping[str, Any]) -> "Trainer":
    """Train until `Global.epoch_num` epochs are done. On SIGINT or SIGTERM, save a checkpoint and raise `Stopped`."""
    # Paddle names parameters by a counter, and the optimizer's saved state holds those names. The guard restarts the
    # counter, so that a second model in the same process gets the same names as the first.
    with ExitStack() as cleanup, paddle.utils.unique_name.guard():
        trainer = Trainer(config, cleanup)
        trainer.run()
    return trainer


class Trainer:
    """Builds the loaders, the model and the optimizer from a config. `run` then trains, evaluates and saves.

    Attributes:
        losses: the mean loss of each epoch of this run.
        scores: the scores of the last evaluation.
        best: the scores of the best evaluation, which may be from before the checkpoint that was resumed.
    """

    def __init__(self, config: Mapping[str, Any], cleanup: ExitStack) -> None:
        """The loaders are closed when `cleanup` ends."""
        self._logger = DEFAULT_LOGGER
        self.losses: list[float] = []
        self.scores: dict[str, float] | None = None
        self.best: dict[str, float] | None = None
        self._predictions: list[str] = []

        # These settings are checked first, because building the loaders may take long.
        self.task = create_task(config)
        global_config = as_mapping(config.get("Global"), "Global")
        self.settings = parse_run_options(global_config)
        self._indicator = _main_indicator(config, self.task)
        optimizer_settings = parse(OptimizerOptions, config.get("Optimizer"), "Optimizer")
        self._schedule = optimizer_settings.schedule()
        seed = seed_of(global_config)

        select_device(self.settings.use_gpu)
        self._rank, self._world_size = current_ranks()
        if self._world_size > 1:
            paddle.distributed.init_parallel_env()
        self._stop_request = StopRequest(self._world_size)

        self.loader = cleanup.enter_context(build_dataloader(config, "Train"))
        check_has_fields(self.loader, self.task.train_keys)
        self.eval_loader: NumpyLoader | None = None
        if config.get("Eval"):
            self.eval_loader = cleanup.enter_context(build_dataloader(config, "Eval"))
            check_has_fields(self.eval_loader, self.task.eval_keys)

        paddle.seed(derive_key(seed, "weights") % _NUMBER_OF_PADDLE_SEEDS)
        self.model = self.task.build(config, self.loader.dataset)
        self._optimizer = optimizer_settings.create(self.model.parameters())
        dictionary = _dictionary_path(self.loader.dataset)
        self._checkpoints = Checkpoints(self.settings.save_model_dir, self.model, self._optimizer, dictionary)
        if self.settings.checkpoints:
            self._resume(self.settings.checkpoints)
        elif self.settings.pretrained_model:
            path = find_file(self.settings.pretrained_model, WEIGHTS_ENDING, "Global.pretrained_model")
            self._checkpoints.start_from(path, self.task.adapt_pretrained(path, read_weights(path)))
        scored_loader = self.loader if self.eval_loader is None else self.eval_loader
        self._line_input = self.task.line_input(scored_loader.dataset)
        # This is the loader's state after the last batch that changed the weights. The loader may be one batch further.
        self._position = self.loader.state_dict()
        self._parallel_model = paddle.DataParallel(self.model) if self._world_size > 1 else self.model

    def run(self) -> None:
        self._log_start()
        with self._stop_request.listening():
            try:
                self._train_remaining_epochs()
            except Stopped:
                checkpoint = self._save(LATEST)
                self._logger.info(f"Stopped. To go on, add: -o Global.checkpoints={checkpoint}")
                raise
        if self.best:
            self._logger.info("\n  ".join(["Some predictions:", *self._predictions]))
            self._logger.info(f"Best: {format_scores(self.best)}")
        self._logger.info(f"Checkpoints are in {self._checkpoints.folder}")

    def _log_start(self) -> None:
        message = (
            f"Training {type(self.task).__name__} on {paddle.get_device()}: {len(self.loader.dataset)} samples, "
            f"{len(self.loader)} steps an epoch"
        )
        if self._world_size > 1:
            message += f" on each of {self._world_size} ranks"
        self._logger.info(message)

    def _resume(self, checkpoint: Path) -> None:
        progress = self._checkpoints.resume(checkpoint)
        position = progress["loader"]
        try:
            if progress["meaning"] != self.task.class_names():
                raise ConfigError("It was trained with another dictionary.")
            self.loader.set_state_dict(position)
        except ConfigError as error:
            fix = "To start a new run from these weights, give them as Global.pretrained_model."
            raise ConfigError(f"Global.checkpoints: {error} {fix}") from None
        self.best = progress["best"]
        here = self.loader.state_dict()  # on another number of ranks, the step is another one
        message = f"Resuming epoch {here['epoch'] + 1} at step {here['step']}"
        if here["world_size"] != position["world_size"]:
            message += f". The number of ranks was {position['world_size']}, and is now {here['world_size']}."
        self._logger.info(message)

    def _train_remaining_epochs(self) -> None:
        epoch_count = self.settings.epoch_num
        first_epoch = self._position["epoch"]
        if first_epoch >= epoch_count:
            self._logger.info(f"All {epoch_count} epochs are done. To go on, raise Global.epoch_num.")
            self._evaluate()
        for epoch in range(first_epoch, epoch_count):
            self._train_epoch(epoch)
            epochs_done = epoch + 1
            if epochs_done % self.settings.eval_epoch_step == 0 or epochs_done == epoch_count:
                self._evaluate()
            self._save(LATEST)

    def _train_epoch(self, epoch: int) -> None:
        self.model.train()
        title = f"epoch {epoch + 1}/{self.settings.epoch_num}"
        first_step = self._position["step"]
        step_count = len(self.loader)
        batches = iter(self.loader)
        sum_of_losses = 0.0
        seconds_waited = 0.0
        start_time = time.perf_counter()
        # With None, tqdm shows the bar only on a terminal.
        hides_bar = None if self._rank == 0 else True
        with tqdm(desc=title, total=step_count, initial=first_step, leave=False, disable=hides_bar) as bar:
            for steps_done, step in enumerate(range(first_step, step_count), start=1):
                epochs_done = self.loader.epochs_done
                request_time = time.perf_counter()
                with self._stop_request.interruptible():
                    batch = with_names(next(batches), self.loader)
                seconds_waited += time.perf_counter() - request_time

                sum_of_losses += self._step(batch, epochs_done)
                self._position = self.loader.state_dict()

                mean_loss = sum_of_losses / steps_done
                waiting_share = seconds_waited / (time.perf_counter() - start_time)
                status = f"loss {mean_loss:.4f}, waiting for data {waiting_share:.1%}"
                bar.set_postfix_str(status, refresh=False)
                bar.update()
                # A machine that fails gives no signal, and an epoch may take days.
                is_last_step = step == step_count - 1
                if steps_done % self.settings.save_batch_step == 0 and not is_last_step:
                    self._save(LATEST)
                self._stop_request.check()
        self.losses.append(mean_loss)
        self._logger.info(f"{title}: {status}, {time.perf_counter() - start_time:.0f} s")

    def _step(self, batch: NamedBatch, epochs_done: float) -> float:
        """Change the weights once, and return the loss. In the middle of the first epoch, `epochs_done` is 0.5."""
        self._optimizer.set_lr(self._schedule.rate_after(epochs_done, self.settings.epoch_num))
        loss = self.task.loss(self._parallel_model, batch)
        value = loss.item()
        if not math.isfinite(value):
            raise PpdataError(f"The loss is {value} in epoch {int(epochs_done) + 1}. Lower Optimizer.lr.learning_rate.")
        loss.backward()
        self._optimizer.step()
        self._optimizer.clear_grad()
        return value

    def _evaluate(self) -> None:
        if self.eval_loader is None:
            return
        self._share_batch_norm_statistics()
        self.model.eval()
        with paddle.no_grad(), self._stop_request.interruptible():
            scores, self._predictions = self.task.evaluate(self.model, self._eval_batches(self.eval_loader))
        # After a signal, these scores are of only some batches. The check then raises, so they are not kept.
        self._stop_request.check()
        self.scores = scores
        self._logger.info(f"eval: {format_scores(scores)}")
        if self.best is None or scores[self._indicator] >= self.best[self._indicator]:
            self.best = scores
            self._save(BEST)

    def _eval_batches(self, loader: NumpyLoader) -> Iterator[NamedBatch]:
        for batch in named_batches(loader):
            yield batch
            if self._stop_request.has_arrived:
                return

    def _share_batch_norm_statistics(self) -> None:
        """Each rank's statistics come from its own batches, so they differ. This gives all ranks those of rank 0."""
        if self._world_size == 1:
            return
        for parameter in self.model.parameters():
            is_statistic = parameter.stop_gradient
            if is_statistic:
                paddle.distributed.broadcast(parameter, src=0)

    def _save(self, name: str) -> Path:
        self._share_batch_norm_statistics()
        if self._rank == 0:
            progress = Progress(
                loader=self._position, best=self.best, meaning=self.task.class_names(), line_input=self._line_input
            )
            return self._checkpoints.save(name, progress)
        return self._checkpoints.folder / name


def parse_run_options(global_config: Mapping[str, Any]) -> RunOptions:
    # A key with an empty value, such as `checkpoints:`, counts as not set.
    keys = [key for key in option_names(RunOptions) if global_config.get(key) not in (None, "")]
    return parse(RunOptions, {key: global_config[key] for key in keys}, "Global")


def _main_indicator(config: Mapping[str, Any], task: Task) -> str:
    """Return the name of the score that chooses the best checkpoint."""
    indicator = as_mapping(config.get("Metric"), "Metric").get("main_indicator", task.indicators[0])
    if indicator not in task.indicators:
        raise ConfigError(f"Metric.main_indicator: unknown score {indicator!r}. {suggest(indicator, task.indicators)}")
    return indicator


def select_device(use_gpu: bool) -> None:
    has_gpu = paddle.is_compiled_with_cuda() and paddle.device.cuda.device_count() > 0
    paddle.set_device("gpu" if use_gpu and has_gpu else "cpu")


def _dictionary_path(dataset: BaseDataSet) -> Path | None:
    for operator in dataset.datasets[0].ops:
        if isinstance(operator, Encoder):
            return operator.character_dict_path
    return None


def format_scores(scores: Mapping[str, float]) -> str:
    return ", ".join(f"{name} {value:.4f}" for name, value in scores.items())
