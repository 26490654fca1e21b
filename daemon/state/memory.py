"""How much memory the process has, and how much it may have."""

from pathlib import Path

import psutil

#: The rest of the limit is room for a checkpoint's copy of the ratings, and for one more batch.
_SHARE_OF_LIMIT = 0.75


def resident() -> int:
    return psutil.Process().memory_info().rss


def default_budget(root: Path = Path("/")) -> int:
    """A share of the tightest limit among this process's control groups and the machine."""
    limits = [psutil.virtual_memory().total]
    mounts, groups = root / "sys/fs/cgroup", root / "proc/self/cgroup"
    for line in groups.read_text().splitlines() if groups.exists() else ():
        _, controllers, group = line.split(":", 2)
        own = Path(group.lstrip("/"))
        for folder in (own, *own.parents):
            version_2 = mounts / folder / "memory.max"
            version_1 = mounts / controllers / folder / "memory.limit_in_bytes"
            for file in (version_2, version_1):
                if file.exists() and (text := file.read_text().strip()).isdigit():
                    limits.append(int(text))
    return int(min(limits) * _SHARE_OF_LIMIT)
