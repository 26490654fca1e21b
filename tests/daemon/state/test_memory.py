import psutil
import pytest

from toprecs_daemon.state.memory import default_budget

MIB = 1 << 20


@pytest.mark.parametrize(
    ("groups", "files", "limit"),
    [
        ("0::/", {"memory.max": 400 * MIB}, 400 * MIB),
        ("0::/a/b", {"a/b/memory.max": "max", "a/memory.max": 200 * MIB}, 200 * MIB),
        ("4:memory:/docker/x\n3:cpu:/", {"memory/memory.limit_in_bytes": 100 * MIB}, 100 * MIB),
        ("0::/", {"memory.max": "max"}, psutil.virtual_memory().total),
    ],
)
def test_the_budget_is_three_quarters_of_the_tightest_limit(tmp_path, groups, files, limit):
    contents = {f"sys/fs/cgroup/{name}": text for name, text in files.items()}
    for name, text in (contents | {"proc/self/cgroup": groups}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{text}\n")

    assert default_budget(tmp_path) == limit * 3 // 4
