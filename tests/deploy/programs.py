"""Running the programs that check deploy/."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

from tests.tools import missing_tool

ROOT = Path(__file__).parents[2]
DEPLOY = ROOT / "deploy"


def program(name):
    search = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    return shutil.which(name, path=search) or missing_tool(f"`{name}` is not on PATH")


def run(name, *arguments, **environment):
    """Run a program that must succeed, and return what it printed, warnings last."""
    command = [program(name), *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, env=os.environ | environment)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout + done.stderr
