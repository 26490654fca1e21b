"""Time and memory as the data grows. Each case runs in a process of its own.

Loading may use every core; all else is CPU time, on one thread. Memory is the whole process's, the
interpreter and the kernels included. The Netflix shape needs about 14 GiB.
"""

import multiprocessing
import pickle
import resource
import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
import psutil

from benchmarks import datasets, results
from benchmarks.datasets import text
from benchmarks.results import Figure, cpu_seconds, seconds
from toprecs_daemon.loop import Loop
from toprecs_daemon.settings import Settings
from toprecs_daemon.simulate import SHAPES, Shape
from toprecs_daemon.stream import Batch, Sink, Update
from toprecs_stream import Recommender

GIB = 2**30
CHUNK, EVENTS, SAMPLE = 1_000_000, 1000, 20_000
BASE = Shape(1_000_000, 50_000, 3_000)
CASES = {
    "base": BASE,
    "10×users": BASE.scaled(users=10),
    "10×items": BASE.scaled(items=10),
    "10×ratings": BASE.scaled(ratings=10),
    "visitors": Shape(7_500_000, 5_000_000, 20_000, activity_spread=0.01),  # one or two each
    "long-tail": SHAPES["long-tail"],
    "netflix": SHAPES["netflix"],
}
MEMORY_TARGETS = {"long-tail": 8 * GIB, "netflix": 14 * GIB}


def resident() -> int:
    return psutil.Process().memory_info().rss


def prepare(name: str, folder: Path) -> None:
    """Write the ratings in chunks, so that the measured process never holds them all."""
    history, events = datasets.generated(name, CASES[name]).hold_back(EVENTS)
    for start in range(0, len(history), CHUNK):
        (folder / f"{start:010}.chunk").write_bytes(pickle.dumps(history[start : start + CHUNK]))
    (folder / "events").write_bytes(pickle.dumps(events))


class Exhausted:
    """A source with nothing more to give."""

    lag, behind, finished = 0, False, True

    def poll(self, timeout: float) -> Batch:
        return Batch()


class Discard(Sink):
    def send(self, feed: str, updates: Sequence[Update]) -> None:
        pass


def measure(name: str, folder: Path) -> list[Figure]:
    model, shape = Recommender(scale=(1, 5)), CASES[name]
    model.warm_up()
    empty = resident()

    def load() -> None:
        for path in sorted(folder.glob("*.chunk")):
            model.rate_many(*pickle.loads(path.read_bytes()).columns)
        model.settle()

    def event(user: str, *rest: Any) -> None:
        model.rate(user, *rest)
        model.recommend(user)

    loading = seconds(load)
    users = text(np.random.default_rng(0).permutation(shape.users)[: 2 * SAMPLE])
    model.recommend_many(users[:SAMPLE])  # deepens the heads, as the first of all lists would
    each = cpu_seconds(model.recommend_many, users[SAMPLE:]) / SAMPLE
    times = [
        cpu_seconds(event, *row) for row in pickle.loads((folder / "events").read_bytes()).events()
    ]
    figures = [
        Figure("Co-rated pairs, millions", name, model.size().pairs / 1e6, ""),
        Figure("Load", name, loading),
        Figure("Event to list, p50", name, float(np.percentile(times, 50))),
        Figure("Event to list, p99", name, float(np.percentile(times, 99))),
        Figure("One list", name, each),
        Figure("Refresh everyone, from a sample", name, each * shape.users),
        Figure("Memory when serving", name, serving := resident(), "B"),
        Figure("Pause for a checkpoint", name, cpu_seconds(model.snapshot)),
    ]
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    peak *= 1 if sys.platform == "darwin" else 1024
    figures.append(Figure("Peak memory", name, peak, "B", target=MEMORY_TARGETS.get(name)))
    if name == "visitors":
        loop = Loop(model, Exhausted(), Discard(), Settings())
        loop.run()
        for work, used in (("in the model", serving), ("with the refresh queue", resident())):
            figures.append(Figure(f"A visitor, {work}", name, (used - empty) / shape.users, "B"))
    return figures


def alone(work: Callable[..., Any], *arguments: Any) -> Any:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(work, *arguments).result()


def figures(names: list[str]) -> Iterator[Figure]:
    for name in names:
        print(name, file=sys.stderr)
        with tempfile.TemporaryDirectory() as folder:
            alone(prepare, name, Path(folder))
            yield from alone(measure, name, Path(folder))


def main() -> None:
    arguments = results.options("scale", __doc__, CASES).parse_args()
    Recommender().warm_up()  # compiling would count towards a case's memory
    results.report(figures(arguments.rows), arguments.json)


if __name__ == "__main__":
    main()
