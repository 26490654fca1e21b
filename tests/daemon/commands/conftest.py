import logging
import sys
from types import SimpleNamespace

import pytest
import structlog

from toprecs_daemon.cli import main


@pytest.fixture
def toprecs(monkeypatch, capsys):
    """Runs a command in this process, which spares each test the loading of the kernels."""

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["toprecs", *map(str, arguments)])
        with pytest.raises(SystemExit) as ended:
            main()
        out, err = capsys.readouterr()
        return SimpleNamespace(out=out, err=err, failure=ended.value.code or None)

    monkeypatch.setattr(logging.root, "handlers", [])
    yield run
    structlog.reset_defaults()
