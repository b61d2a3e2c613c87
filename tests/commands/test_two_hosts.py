"""Training on two hosts from an S3 server, losing one of them, and resuming on other numbers of ranks."""

import json
import signal
import time
from collections import Counter
from itertools import pairwise

import pytest
import yaml

from ppdata import load_config
from tests.commands.test_trainer import saved_loader_state
from tests.helpers import ROOT, Words
from tests.hosts import CABLE, two_hosts
from tests.s3_server import client_environment
from tests.shards.helpers import write_shards

SAMPLE_COUNT = 600
SECONDS_FOR_A_RUN = 300
# It trains as `ppdata train` does, and notes each step's samples. The last rank can wait after a step, until the test
# has done something to it.
RANK_SCRIPT = """
import json, sys, time
from pathlib import Path
import paddle
from ppdata.commands import main
from ppdata.commands.train.trainer import Trainer

run, steps_before_waiting = sys.argv[1], int(sys.argv[2])
rank = paddle.distributed.get_rank()
is_last_rank = rank == paddle.distributed.get_world_size() - 1
train_one_step = Trainer._step
steps = []

def step_and_note(trainer, batch, epochs_done):
    loss = train_one_step(trainer, batch, epochs_done)
    rows = zip(batch["label"].tolist(), batch["length"].tolist())
    numbers = [int("".join(str(index - 1) for index in label[:length])) for label, length in rows]
    steps.append({"numbers": numbers, "epochs_done": epochs_done, "rate": trainer._optimizer.get_lr()})
    Path(f"{run}.rank{rank}.json").write_text(json.dumps(steps), "utf-8")
    if is_last_rank and len(steps) == steps_before_waiting:
        Path(f"{run}.waiting").touch()
        while not trainer._stop_request.has_arrived:
            time.sleep(0.05)
    return loss

Trainer._step = step_and_note
sys.exit(main(["train", "-c", "config.yml", *sys.argv[3:]]))
"""


def write_config(folder, dataset):
    (folder / "digits.txt").write_text("\n".join("0123456789"), "utf-8")
    overrides = ["Global.epoch_num=1", "Global.save_batch_step=5", "Global.use_gpu=false", "Architecture.channels=4"]
    overrides += ["Train.loader.batch_size_per_card=8", "Optimizer.lr.warmup_epoch=0"]
    config = load_config(ROOT / "configs" / "rec_ctc.yml", overrides)
    config["Global"].update(character_dict_path="digits.txt", save_model_dir="out")
    config["Train"]["dataset"] = dataset | {"transforms": config["Train"]["dataset"]["transforms"]}
    del config["Eval"]
    (folder / "config.yml").write_text(yaml.safe_dump(config), "utf-8")
    (folder / "rank.py").write_text(RANK_SCRIPT, "utf-8")


class Run:
    """One launcher on each host that has ranks."""

    def __init__(self, name, folder, ranks_by_host, env, waits_after=0, resumes=True):
        self._name = name
        self._folder = folder
        self._world_size = sum(ranks_by_host.values())
        self._deadline = time.monotonic() + SECONDS_FOR_A_RUN
        self.launchers = []
        master = f"{next(iter(ranks_by_host)).address}:8090"
        script = ["rank.py", name, waits_after, *(["-o", "Global.checkpoints=out/latest"] if resumes else [])]
        for number, (host, rank_count) in enumerate(ranks_by_host.items()):
            launcher = ["-m", "paddle.distributed.launch", "--master", master, "--nnodes", len(ranks_by_host)]
            launcher += ["--host", host.address, "--nproc_per_node", rank_count, "--log_dir", f"{name}.logs{number}"]
            own_env = env | {"GLOO_SOCKET_IFNAME": CABLE, "XDG_CACHE_HOME": str(folder / host.name)}
            log = folder / f"{name}.host{number}.log"
            self.launchers.append(host.start(*launcher, *script, folder=folder, log=log, env=own_env))

    def output(self):
        logs = [*self._folder.glob(f"{self._name}.host*.log"), *self._folder.glob(f"{self._name}.logs*/workerlog.*")]
        return "\n".join(log.read_text("utf-8", "replace")[-3000:] for log in logs)

    def wait_until_it_waits(self):
        while not (self._folder / f"{self._name}.waiting").exists():
            are_running = all(launcher.poll() is None for launcher in self.launchers)
            assert are_running and time.monotonic() < self._deadline, self.output()
            time.sleep(0.1)

    def wait_for_the_end(self):
        return [launcher.wait(self._deadline - time.monotonic()) for launcher in self.launchers]

    def steps_by_rank(self):
        paths = [self._folder / f"{self._name}.rank{rank}.json" for rank in range(self._world_size)]
        return [json.loads(path.read_text("utf-8")) for path in paths]


def count_samples(steps_by_rank):
    return Counter(number for steps in steps_by_rank for step in steps for number in step["numbers"])


@pytest.mark.slow
def test_two_hosts_then_one_then_three_ranks_train_on_every_sample_once(s3, tmp_path):
    words = Words(tmp_path / "words", SAMPLE_COUNT, prefix="")
    write_shards(words, tmp_path / "shards", "tar", shard_bytes=150_000)
    write_config(tmp_path, {"name": "TarDataSet", "data_dir": s3.upload(tmp_path / "shards"), "shuffle_window": 2})
    env = client_environment(s3.proxy.endpoint)
    with two_hosts() as (first, second):
        first.forward_loopback_port(s3.proxy.server_port)
        second.forward_loopback_port(s3.proxy.server_port)

        # The second host fails after step 12. The steps after the checkpoint of step 10 are lost with it.
        run = Run("two", tmp_path, {first: 1, second: 1}, env, waits_after=12, resumes=False)
        run.wait_until_it_waits()
        second.kill()
        assert 0 not in run.wait_for_the_end()
        state = saved_loader_state(tmp_path / "out")
        assert (state["world_size"], state["step"]) == (2, 10)
        on_two = [steps[:10] for steps in run.steps_by_rank()]

        # The first host goes on alone, and is told to stop between two checkpoints.
        run = Run("one", tmp_path, {first: 1}, env, waits_after=13)
        run.wait_until_it_waits()
        run.launchers[0].send_signal(signal.SIGTERM)
        run.wait_for_the_end()
        assert saved_loader_state(tmp_path / "out")["stages"] == [[2, 10], [1, 13]]
        on_one = run.steps_by_rank()

        run = Run("three", tmp_path, {first: 2, second: 1}, env)
        assert run.wait_for_the_end() == [0, 0], run.output()
        on_three = run.steps_by_rank()

    counts = [count_samples(steps_by_rank) for steps_by_rank in (on_two, on_one, on_three)]
    assert [count.total() for count in counts] == [160, 104, 336]
    assert sum(counts, Counter()) == Counter(range(SAMPLE_COUNT))
    for host in (first, second):  # each has a cache of its own, and has fetched into it
        assert any(path.is_file() for path in (tmp_path / host.name / "ppdata").rglob("*"))
    assert len({len(steps) for steps in on_three}) == 1
    state = saved_loader_state(tmp_path / "out")
    assert (state["epoch"], state["step"], state["world_size"]) == (1, 0, 3)
    steps = on_two[0] + on_one[0] + on_three[0]
    assert all(before["rate"] > after["rate"] for before, after in pairwise(steps))
