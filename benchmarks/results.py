"""Timing, and what every benchmark does with its figures: a table, and JSON."""

import argparse
import json
import platform
import resource
import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from statistics import median
from typing import Any

import psutil
from llvmlite.binding import get_host_cpu_name

RECORDED = Path(__file__).parent / "recorded"
_STEPS = {
    "s": [(1, "s"), (1e-3, "ms"), (1e-6, "µs")],
    "B": [(2**30, "GiB"), (2**20, "MiB"), (2**10, "KiB"), (1, "B")],
}


@dataclass(frozen=True)
class Figure:
    """One measurement. Beside another's, `target` is the least ratio; alone, the greatest value."""

    work: str
    data: str
    value: float
    unit: str = "s"
    against: str = ""
    theirs: float | None = None
    target: float | None = None

    @property
    def ratio(self) -> float | None:
        """How many times better ours is. Figures that are compared are costs, never rates."""
        return None if self.theirs is None else self.theirs / self.value

    @property
    def goal(self) -> str:
        return quantity(self.target, self.unit if self.ratio is None else "×")

    @property
    def missed(self) -> bool:
        if self.target is None:
            return False
        return self.value > self.target if self.ratio is None else self.ratio < self.target


def seconds(work: Callable[..., Any], *arguments: Any, **options: Any) -> float:
    start = time.perf_counter()
    result = work(*arguments, **options)
    elapsed = time.perf_counter() - start
    del result  # freeing a model is no part of building it
    return elapsed


def _cpu_clock() -> float:
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.process_time() + children.ru_utime + children.ru_stime


def cpu_seconds(work: Callable[..., Any], *arguments: Any, **options: Any) -> float:
    """With that of child processes. Other work on the machine disturbs this less."""
    start = _cpu_clock()
    work(*arguments, **options)
    return _cpu_clock() - start


def median_cpu_seconds(work: Callable[..., Any], *arguments: Any) -> float:
    return median(cpu_seconds(work, *arguments) for _ in range(3))


def median_seconds(work: Callable[..., Any], *arguments: Any, rounds: int = 3) -> float:
    return median(seconds(work, *arguments) for _ in range(rounds))


def rounded(value: float) -> str:
    return f"{float(f'{value:.3g}'):,.10g}"


def quantity(value: float | None, unit: str) -> str:
    if value is None:
        return ""
    steps = _STEPS.get(unit, [(1, unit)])
    size, name = next((step for step in steps if abs(value) >= step[0]), steps[-1])
    return f"{rounded(value / size)}{'' if name in ('', '×', '%') else ' '}{name}"


def markdown(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """A table, less its empty columns."""
    if not (rows := list(rows)):
        return "Not measured."
    columns = [column for column in zip(header, *rows, strict=True) if any(column[1:])]
    padded = [[cell.ljust(max(map(len, column))) for cell in column] for column in columns]
    ruled = [[column[0], "-" * len(column[0]), *column[1:]] for column in padded]
    return "\n".join(f"| {' | '.join(row)} |" for row in zip(*ruled, strict=True))


def table(figures: Iterable[Figure]) -> str:
    def cells(figure: Figure) -> list[str]:
        ours, theirs = (quantity(value, figure.unit) for value in (figure.value, figure.theirs))
        target = figure.goal + (", **missed**" if figure.missed else "")
        ratio = quantity(figure.ratio, "×")
        return [figure.work, figure.data, ours, figure.against, theirs, ratio, target]

    header = ["Work", "Data", "Ours", "Against", "Theirs", "Ratio", "Target"]
    return markdown(header, map(cells, figures))


def machine() -> str:
    memory = quantity(psutil.virtual_memory().total, "B")
    return (
        f"{psutil.cpu_count()} cores ({platform.machine()}, {get_host_cpu_name()}), {memory}, "
        f"{platform.system()}, Python {platform.python_version()}"
    )


def read(path: Path) -> list[Figure]:
    return [Figure(**fields) for fields in json.loads(path.read_text())["figures"]]


def _json(figure: Figure) -> str:
    fields = asdict(figure).items()
    short = {name: float(f"{x:.5g}") if isinstance(x, float) else x for name, x in fields}
    return json.dumps(short, ensure_ascii=False)


def write(path: Path, figures: Iterable[Figure]) -> None:
    """Figures that the file has, and that this run did not measure, are kept."""
    earlier = read(path) if path.exists() else []
    merged = {(new.work, new.data, new.against): new for new in [*earlier, *figures]}
    lines = ",\n".join(map(_json, merged.values()))
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f'{{"machine": "{machine()}", "figures": [\n{lines}\n]}}\n')


def options(name: str, description: str | None, rows: Iterable[str]) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        f"python -m benchmarks.{name}",
        description=description,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("--rows", nargs="+", choices=list(rows), default=list(rows))
    parser.add_argument(
        "--json",
        nargs="?",
        type=Path,
        const=RECORDED / f"{name}.json",
        help="add the figures to this file; with no name, to the one that the docs are made from",
    )
    return parser


def report(figures: Iterable[Figure], path: Path | None) -> None:
    """Print the figures, and save each as it comes, so that a long run can be cut short."""
    measured = []
    for figure in figures:
        measured.append(figure)
        if path:
            write(path, [figure])
    print(table(measured), machine(), sep="\n\n")
