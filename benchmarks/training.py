"""Train a reference model on any loader's batches, and score it. `benchmarks.quality` runs this."""

import random
import time
from collections.abc import Iterator
from typing import Any

import numpy as np
import paddle

from benchmarks.usage import total_cpu_seconds
from ppdata import build_dataloader
from ppdata.commands.train.detection import CompactDB
from ppdata.commands.train.recognition import CompactCRNN

_LEARNING_RATE = 0.006
_SHARE_OF_WARM_UP = 0.05
_MAX_GRADIENT_NORM = 5


def train_and_score(batches: Iterator[Any], config: dict[str, Any], steps: int) -> dict[str, float]:
    """With the same `Global.seed`, both loaders' models start from the same weights."""
    seed = config["Global"]["seed"]
    random.seed(seed)
    np.random.seed(seed)
    paddle.seed(seed)
    # Both models are scored through ppdata's loader, whose `Eval` tensors equal PaddleOCR's.
    eval_loader = build_dataloader(config, "Eval")
    task = CompactDB() if config["Architecture"]["model_type"] == "det" else CompactCRNN()
    model = task.build({"PostProcess": {"box_thresh": 0.5, "unclip_ratio": 1.7}}, eval_loader.dataset)
    cosine = paddle.optimizer.lr.CosineAnnealingDecay(_LEARNING_RATE, steps)
    schedule = paddle.optimizer.lr.LinearWarmup(cosine, max(1, round(steps * _SHARE_OF_WARM_UP)), 0, _LEARNING_RATE)
    clip = paddle.nn.ClipGradByGlobalNorm(_MAX_GRADIENT_NORM)
    optimizer = paddle.optimizer.Adam(schedule, parameters=model.parameters(), grad_clip=clip)

    kept_keys = config["Train"]["dataset"]["transforms"][-1]["KeepKeys"]["keep_keys"]
    field_names = ["label" if key == "label_ctc" else key for key in kept_keys]
    waits = []
    start = time.perf_counter()
    for _ in range(steps):
        asked = time.perf_counter()
        fields = next(batches)
        waits.append(time.perf_counter() - asked)
        task.loss(model, dict(zip(field_names, fields, strict=True))).backward()
        optimizer.step()
        optimizer.clear_grad()
        schedule.step()
    seconds = time.perf_counter() - start

    model.eval()
    with paddle.no_grad():
        named_batches = (dict(zip(eval_loader.field_names, fields, strict=True)) for fields in eval_loader)
        scores = task.evaluate(model, named_batches).scores
    times = {
        "seconds": seconds,
        "seconds_to_first_batch": waits[0],
        "seconds_waiting_later": sum(waits[1:]),
        "cpu_seconds": total_cpu_seconds(),
    }
    return {name: round(float(value), 4) for name, value in (scores | times).items()}
