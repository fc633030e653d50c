import sys

import pytest

from lyapopt.cli import main


@pytest.fixture
def lyapopt(monkeypatch, capsys, tmp_path):
    """Run the command in a temporary folder. Returns its exit value and its output."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["lyapopt", *map(str, arguments)])
        with pytest.raises(SystemExit) as stopped:
            main()
        return stopped.value.code, capsys.readouterr().out

    return run
