"""Preparing a framework in a new worker. A spawned worker has one only if a user's code has imported it."""

import sys


def prepare_paddle() -> None:
    if "paddle" in sys.modules:
        sys.modules["paddle"].set_device("cpu")  # a user's code may make tensors, and CUDA does not survive a fork


def prepare_torch() -> None:
    if "torch" in sys.modules:
        sys.modules["torch"].set_num_threads(1)  # a user's code may use torch, whose threads do not survive a fork
