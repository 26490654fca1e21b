import stat

import pytest
from typer.testing import CliRunner

from toprecs_daemon.cli import app
from toprecs_daemon.errors import ToprecsError


@pytest.fixture
def state(tmp_path):
    def run(*arguments, folder="state", status=0):
        arguments = ["state", *map(str, arguments), "--set", f"state.dir={tmp_path / folder}"]
        result = CliRunner().invoke(app, arguments, catch_exceptions=False)
        assert result.exit_code == status, result.output
        return result.output

    (history := tmp_path / "history.csv").write_text("user,item,rating\na,x,4\na,y,2\nb,x,5\n")
    run("import", history)
    return run


def test_an_import_can_be_inspected_backed_up_and_restored_elsewhere(state, tmp_path):
    state("backup", backup := tmp_path / "backup")
    state("restore", backup, folder="other")

    assert "users=2, items=2, ratings=3" in state("inspect", folder="other")
    assert stat.S_IMODE(backup.stat().st_mode) == 0o600


def test_a_restore_discards_checkpoints_only_when_told_to(state, tmp_path):
    state("backup", backup := tmp_path / "backup")
    with pytest.raises(ToprecsError, match="--replace"):
        state("restore", backup)

    state("restore", backup, "--replace")
    assert state("inspect").count(": whole") == 1


def test_a_damaged_backup_is_named_and_replaces_nothing(state, tmp_path):
    state("backup", backup := tmp_path / "backup")
    backup.write_bytes(backup.read_bytes()[:-1])

    assert "is damaged" in state("inspect", backup, status=1)
    with pytest.raises(ToprecsError, match="is damaged"):
        state("restore", backup, "--replace")
    assert "ratings=3" in state("inspect")


def test_an_import_off_the_scale_changes_nothing(state, tmp_path):
    (tens := tmp_path / "tens.csv").write_text("user,item,rating\nc,x,9\n")
    with pytest.raises(ToprecsError, match="off the scale"):
        state("import", tens)
    assert state("inspect").count(": whole") == 1
