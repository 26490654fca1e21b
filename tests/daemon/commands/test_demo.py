import subprocess

from tests.daemon.pipeline import TOPRECS


def test_with_no_dashboard_it_plays_a_file_in_the_terminal_and_ends(tmp_path):
    (tmp_path / "r.csv").write_text("1,a,5\n1,b,5\n2,a,5\n2,c,4\n3,a,4\n3,d,3\n")
    (tmp_path / "i.csv").write_text("item,title\na,[red]A\nb,[red]B\x1b[2J\nc,[red]C\n")
    command = [*TOPRECS, "demo", "r.csv", "--items", "i.csv", "--rate", "2"]
    command += ["--set", "api.port=null"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True)
    assert " of 6 events" in done.stderr
    assert r"[red]B\x1b[2J" in done.stderr
    assert "simulated" not in done.stderr
