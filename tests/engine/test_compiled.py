"""Kernels are cached, release the GIL, and are compiled again when code that they call changes."""

import shutil
import subprocess
import sys
from pathlib import Path

import toprecs_stream
from toprecs_stream import Recommender

WARM_UP = """
import sys
from toprecs_stream import Recommender
Recommender().warm_up()
modules = [m for name, m in list(sys.modules.items()) if name.startswith("toprecs_stream")]
found = {f for m in modules for f in vars(m).values() if hasattr(f, "targetoptions")}
kernels = [f for f in found if not f.targetoptions.get("no_cpython_wrapper")]
assert len(kernels) > 10 and all(f.targetoptions["nogil"] for f in kernels)
print("compiled:", *(f.__name__ for f in kernels if f.stats.cache_misses))
print("unused:", *(f.__name__ for f in kernels if not f.signatures))
"""


def run(code, folder=None):
    command = [sys.executable, "-c", code]
    return subprocess.run(command, cwd=folder, check=True, capture_output=True, text=True).stdout


def test_a_second_start_compiles_nothing_and_warming_up_loads_every_kernel():
    Recommender().warm_up()
    assert run(WARM_UP).splitlines() == ["compiled:", "unused: _pair_sums"]


def test_a_change_in_another_file_renews_a_cached_kernel(tmp_path):
    package = tmp_path / "sample"
    package.mkdir()
    (package / "__init__.py").touch()
    shutil.copy(Path(toprecs_stream.__file__).with_name("compiled.py"), package)
    (package / "outer.py").write_text(
        "from .compiled import kernel\nfrom .inner import inner\n"
        "@kernel\ndef outer():\n    return inner()\n"
    )
    for value in (1, 22):
        inner = f"from .compiled import routine\n@routine\ndef inner():\n    return {value}\n"
        (package / "inner.py").write_text(inner)
        assert run("from sample.outer import outer; print(outer())", tmp_path) == f"{value}\n"
