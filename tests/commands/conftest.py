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


@pytest.fixture
def check(run_on_config, capsys):
    """Runs `check --json` on a config or a path. Gives the JSON, with each problem's effect by its reason."""

    def run(config_or_path, *arguments):
        if isinstance(config_or_path, dict):
            code, output = run_on_config("check", config_or_path, "--json", *arguments)
        else:
            code = main(["check", str(config_or_path), "--json", *arguments])
            output = capsys.readouterr().out
        result = json.loads(output)
        assert code == (0 if result["clean"] else 1)
        return result | {"reasons": {problem["reason"]: problem["effect"] for problem in result["problems"]}}

    return run
