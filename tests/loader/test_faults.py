import json
import os
import signal
import sys
import threading
import time
from pathlib import Path

import psutil
import pytest

from ppdata import WorkerError, build_dataloader, register_operator
from ppdata.imaug import RecAug
from tests.helpers import (
    augmented_config,
    config_for,
    digest,
    digests,
    keep,
    labels_of,
    needs_linux,
    needs_signals,
    own_session,
    read_until,
    survivors,
)

TRAINER = """
import json, os, signal, subprocess, sys, time
import ppdata
from tests.helpers import choose_start

choose_start(sys.argv[3])
config, handlers = json.loads(sys.argv[1]), sys.argv[2]
signal.signal(signal.SIGINT, signal.default_int_handler)  # a shell's background job starts with SIGINT ignored
if handlers == "chained":
    signal.signal(signal.SIGTERM, lambda *arguments: print("own handler", flush=True))
if handlers != "none":
    ppdata.set_signal_handlers()
sleep = [sys.executable, "-c", "import time; time.sleep(60)"]
bystander = subprocess.Popen(sleep, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
loader = ppdata.build_dataloader(config, "Train", tensors="numpy")
while True:
    for batch in loader:
        time.sleep(0.01)
    print("running", bystander.pid, *loader.worker_pids, flush=True)
"""


@register_operator
class Misbehave:
    def __init__(self, how):
        self.how = how

    def __call__(self, data):
        if data["label"] == "w11":
            os._exit(3) if self.how == "die" else time.sleep(60)
        return data


@needs_signals
@pytest.mark.parametrize(
    ("start", "name", "handlers"),
    [
        ("fork", "SIGINT", "set"),
        ("fork", "SIGTERM", "set"),
        ("fork", "SIGKILL", "set"),
        ("fork", "SIGTERM", "none"),
        ("spawn", "SIGINT", "none"),
        ("spawn", "SIGKILL", "set"),
        ("macos", "SIGKILL", "set"),
        pytest.param("macos", "SIGINT", "set", marks=pytest.mark.slow),
    ],
    indirect=["start"],
)
def test_nothing_is_left_after_a_signal_and_the_callers_group_is_spared(words, start, name, handlers):
    number = signal.Signals[name]
    shared_files = set(Path("/dev/shm").glob("*"))
    with own_session("-c", TRAINER, json.dumps(augmented_config(words, num_workers=2)), handlers, start) as trainer:
        bystander, *workers = (psutil.Process(int(pid)) for pid in read_until(trainer, "running").split()[1:])
        assert len(workers) == 2 and trainer.pid not in {os.getpgid(worker.pid) for worker in workers}
        helpers = [child for worker in workers for child in worker.children()]
        workers[0].suspend()  # as if stuck where no Python code runs
        trainer.send_signal(number)
        assert trainer.wait(10) == -number
        assert not survivors(workers + helpers)
        assert survivors([bystander], 0)
    assert set(Path("/dev/shm").glob("*")) <= shared_files


@pytest.mark.windows_check
@pytest.mark.skipif(sys.platform != "win32", reason="the test above does this with signals")
def test_no_worker_is_left_after_the_trainer_is_terminated(words):
    with own_session("-c", TRAINER, json.dumps(augmented_config(words, num_workers=2)), "none", "spawn") as trainer:
        bystander, *workers = (psutil.Process(int(pid)) for pid in read_until(trainer, "running").split()[1:])
        workers[0].suspend()
        trainer.kill()
        assert len(workers) == 2 and not survivors(workers)
        assert survivors([bystander], 0)
        bystander.kill()


INTERRUPTED = """
import json, os, signal, sys, threading, time
import psutil
import ppdata

def stall(samples):
    open("stalled", "w").close()
    time.sleep(600)

def press_ctrl_c():
    while not os.path.exists("stalled"):
        time.sleep(0.05)
    signal.raise_signal(signal.SIGINT)

signal.signal(signal.SIGINT, signal.default_int_handler)
config = json.loads(sys.argv[1])
config["Eval"]["loader"]["collate_fn"] = stall
loader = ppdata.build_dataloader(config, "Eval", tensors="numpy")
threading.Thread(target=press_ctrl_c, daemon=True).start()
try:
    list(loader)
except KeyboardInterrupt:
    print("interrupted, with workers:", psutil.Process().children())
"""


@pytest.mark.windows_check
def test_ctrl_c_ends_the_wait_for_a_worker_and_that_worker(words, tmp_path):
    config = config_for(words.section(), num_workers=1, start_method="spawn")
    with own_session("-c", INTERRUPTED, json.dumps(config), cwd=tmp_path) as trainer:
        assert "interrupted, with workers: []" in trainer.communicate(timeout=300)[0]


@needs_signals
def test_a_program_that_handles_the_signal_goes_on(words, start):
    with own_session("-c", TRAINER, json.dumps(augmented_config(words, num_workers=2)), "chained", start) as trainer:
        before = read_until(trainer, "running").split()[2:]
        trainer.terminate()
        read_until(trainer, "own handler")
        read_until(trainer, "running")
        after = read_until(trainer, "running").split()[2:]
        assert len(after) == 2 and not set(before) & set(after)


@pytest.mark.kills_workers
@pytest.mark.parametrize(
    ("start", "victims"),
    [("fork", [0]), ("fork", [1]), ("fork", [0, 1]), ("spawn", [0, 1]), ("macos", [1])],
    indirect=["start"],
)
def test_killed_workers_are_replaced_with_the_same_batches(words, start, victims):
    seen = []
    with build_dataloader(augmented_config(words, num_workers=2), "Train") as loader:
        for batch in (batch for _ in range(4) for batch in loader):
            seen.append(digest(batch))
            for victim in victims if len(seen) in (2, 12) else ():
                psutil.Process(loader.worker_pids[victim]).kill()
    assert seen == digests(build_dataloader(augmented_config(words), "Train"), 4)


@pytest.mark.kills_workers
@pytest.mark.parametrize(("how", "message"), [("die", "exited with code 3 on"), ("stall", "over 1 s on")])
def test_a_sample_that_kills_or_stalls_its_worker_is_named(words, start, how, message):
    dataset = words.section(transforms=[{"Misbehave": {"how": how}}, keep("label")])
    with pytest.raises(WorkerError, match=rf"{message} \S*labels\.txt:12"):
        list(build_dataloader(config_for(dataset, num_workers=2, timeout=1), "Eval"))


@pytest.mark.kills_workers
def test_batches_that_travel_together_arrive_up_to_the_one_that_kills(words):
    dataset = words.section(transforms=[{"Misbehave": {"how": "die"}}, keep("label")])
    seen = []
    with pytest.raises(WorkerError, match=r"labels\.txt:12"):
        for (labels,) in build_dataloader(config_for(dataset, num_workers=1, batch_size_per_card=1), "Eval"):
            seen += labels
    assert seen == [f"w{number}" for number in range(11)]


@pytest.mark.parametrize("workers", [0, pytest.param(2, marks=needs_linux)])
def test_a_bug_in_our_operator_raises_with_its_traceback(words, workers, monkeypatch):
    monkeypatch.setattr(RecAug, "apply", lambda *arguments: 1 / 0)
    with pytest.raises(ZeroDivisionError) as caught:
        list(build_dataloader(augmented_config(words, num_workers=workers), "Train"))
    assert not workers or "1 / 0" in str(caught.value.__cause__)


@register_operator
class CrashesOnceOnEachSample:
    """As with a corrupt heap, no sample is to blame: each one passes in the next worker."""

    def __call__(self, data):
        mark = Path(f"{data['img_path']}.crashed")
        if not mark.exists():
            mark.touch()
            os._exit(3)
        return data


@pytest.mark.kills_workers
@pytest.mark.parametrize("start", ["fork", pytest.param("spawn", marks=pytest.mark.slow)], indirect=True)
def test_workers_that_keep_dying_end_the_run(words, start):
    dataset = words.section(transforms=[{"CrashesOnceOnEachSample": None}, keep("label")])
    with pytest.raises(WorkerError, match=r"Workers keep dying: 8 have died.*exited with code 3"):
        list(build_dataloader(config_for(dataset, num_workers=2, batch_size_per_card=1), "Train"))


PREFETCH = """
import json, sys
from ppdata import build_dataloader
from tests.helpers import digests
print("RESULT", json.dumps(digests(build_dataloader(json.loads(sys.argv[1]), "Train"), 3)))
"""


def test_a_large_prefetch_does_not_deadlock(words):
    config = augmented_config(words, num_workers=1, prefetch=4000, batch_size_per_card=2)
    with own_session("-c", PREFETCH, json.dumps(config)) as child:
        output = child.communicate(timeout=300)[0]
    expected = digests(build_dataloader(augmented_config(words, batch_size_per_card=2), "Train"), 3)
    assert json.loads(output.partition("RESULT")[2]) == expected


@pytest.mark.parametrize("shares_the_iterator", [False, True])
def test_two_threads_can_iterate_one_loader(words, shares_the_iterator):
    words.write(words.lines * 10)
    loader = build_dataloader(config_for(words.section(), num_workers=2, timeout=20), "Train")
    batches = iter(loader) if shares_the_iterator else loader
    seen = []
    threads = [threading.Thread(target=lambda: seen.extend(labels_of(batches)), daemon=True) for _ in range(2)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join(150)
    assert sorted(seen) == sorted(words.labels * (10 if shares_the_iterator else 20))
