"""An installed copy works with no checkout beside it."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from toprecs_stream import Recommender

ROOT = Path(__file__).parent.parent


def run(*command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    """The checkout as it stands, less what git ignores, as a repository of its own."""
    copy = tmp_path_factory.mktemp("repository")
    run("git", "init", copy)
    git = ("git", "--git-dir", copy / ".git", "-c", "user.name=test", "-c", "user.email=")
    run(*git, "--work-tree", ROOT, "add", "--all")
    run(*git, "--work-tree", copy, "-c", "commit.gpgsign=false", "commit", "--message", "Test")
    run(*git, "--work-tree", copy, "checkout", "--", ".", cwd=copy)
    return copy


def wheel(repository, folder):
    run(sys.executable, "-m", "build", "--outdir", folder, repository)  # by way of the sdist
    return next(folder.glob("*.whl"))


def git_url(repository, _):
    return f"git+{repository.as_uri()}"


@pytest.mark.parametrize("source", [wheel, git_url])
def test_an_installed_copy_replays_a_file(repository, tmp_path, source):
    site = tmp_path / "site"
    install = (sys.executable, "-m", "pip", "install", "--no-deps", "--target", site)
    run(*install, source(repository, tmp_path / "dist"))
    for page in (ROOT / "daemon/web/static").iterdir():
        assert (site / "toprecs_daemon/web/static" / page.name).is_file()

    # The kernels' cache is keyed by their source, so the checkout's spares a minute of compiling.
    Recommender().warm_up()
    for cached in (ROOT / "toprecs_stream").rglob("*.nb[ic]"):
        shutil.copy(cached, site / cached.relative_to(ROOT))
    # With -S, no .pth file is read, so the editable install cannot supply a module that is missing.
    libraries = [path for path in sys.path if path.endswith("site-packages")]
    environment = os.environ | {"PYTHONPATH": os.pathsep.join([str(site), *libraries])}
    (tmp_path / "r.csv").write_text("1,a,5\n1,b,5\n2,a,5\n")
    command = (sys.executable, "-S", site / "bin/toprecs", "replay", "r.csv")
    last = run(*command, cwd=tmp_path, env=environment).splitlines()[-1]
    assert [entry["item"] for entry in json.loads(last)["items"]] == ["b"]
