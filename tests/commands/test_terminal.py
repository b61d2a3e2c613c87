"""Users' text stays text in all that a command prints."""

import sys

import pytest
from tqdm import tqdm

from ppdata.base.log import DEFAULT_LOGGER
from ppdata.commands import main
from ppdata.commands.terminal import logging_to_the_terminal, printable_output

NAME = "a\x1b[2J\x9b\r\u202eb"
SHOWN = r"a\x1b[2J\x9b\r\u202eb"


def test_prints_warnings_and_progress_bars(capsys):
    with printable_output(), logging_to_the_terminal(only_to_stderr=False):
        print(NAME, "\t字")
        print(NAME, file=sys.stderr)
        for _ in range(3):
            DEFAULT_LOGGER.warning(NAME)
        list(tqdm(range(1), desc=NAME, ncols=80))
    output = capsys.readouterr()
    assert output.out == f"{SHOWN} \t字\n"
    assert output.err.startswith(f"{SHOWN}\nwarning: {SHOWN}\n\r{SHOWN}:")


@pytest.mark.parametrize("command", [["check", "-c"], ["preview", "-c"], ["split"]])
def test_errors(command, capsys, tmp_path):
    assert main([*command, str(tmp_path / NAME)]) == 2
    error = capsys.readouterr().err
    assert r"a\x1b[2J" in error and "\x1b" not in error


def test_a_wrong_argument(capsys):
    with pytest.raises(SystemExit):
        main(["profile", "-c", "my.yml", NAME])
    assert SHOWN in capsys.readouterr().err
