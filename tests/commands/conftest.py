import json

import pytest

from ppdata.commands import main


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """Runs a command line in a temporary folder, checks its exit code, and gives its output."""
    monkeypatch.chdir(tmp_path)

    def run(line, code=0):
        result = main(line.split())
        output = "".join(capsys.readouterr())
        assert result == code, output
        return output

    return run


@pytest.fixture
def run_on_config(tmp_path, monkeypatch, capsys):
    """Runs a command with `-c`, in a temporary folder. Gives the exit code and the output."""
    monkeypatch.chdir(tmp_path)

    def run(command, config, *arguments):
        (tmp_path / "my.yml").write_text(json.dumps(config, default=str))
        code = main([command, "-c", "my.yml", *arguments])
        output = capsys.readouterr()
        if "--json" in arguments:
            return code, output.out
        return code, output.out + output.err

    return run
