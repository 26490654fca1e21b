"""The experiments of §7 of TopRecs: Pearson, Eq. 1, normalised rows and the top ten."""

import time
from collections.abc import Iterator
from dataclasses import replace
from statistics import median
from typing import Any, NamedTuple

import numpy as np

from benchmarks.datasets import Data, text
from benchmarks.results import Figure
from toprecs_stream.topk.search import Answers
from toprecs_stream.topk.searcher import Question, Searcher

K = 10
NEIGHBORS = (5, 10, 20, 30)
USERS, USERS_PER_SIZE = 50, 5
SIZES = (20, 100, 500, 1000, 2000)
SWEPT_SIZES = (50, 200, 500, 1000)
THRESHOLDS = np.linspace(0, 1, 21)
ALGORITHMS = ("naive1", "naive2", "hybrid", "two_phase", "auto")


class Point(NamedTuple):
    """The means over some users' lists."""

    figure: int
    series: str
    x: float
    seconds: float
    entries: float


class Laboratory:
    """One model for every algorithm, since a large one takes minutes to build.

    It keeps whole lists, as the paper's L does, and the sums for every distribution. Pearson is
    symmetric, so the order that Naive-2 needs is the order that the others need.
    """

    def __init__(self, data: Data) -> None:
        self.data = data
        settings = {"algorithm": "naive2", "distribution": "gamma", "normalize_rows": True}
        self._engine = data.model(similarity="pearson", scoring="rating", **settings)._engine
        self.random_users = self._records(data.users_between(1, np.inf, USERS))

    def _records(self, users: np.ndarray) -> np.ndarray:
        return self._engine.user_records(text(users))

    def users_near(self, size: int) -> np.ndarray:
        return self._records(self.data.users_between(0.75 * size, 1.25 * size, USERS_PER_SIZE))

    def searcher(self, algorithm: str, **changes: Any) -> Searcher:
        engine, changes = self._engine, {"neighbors": 10, "distribution": "gaussian"} | changes
        settings = replace(engine.settings, algorithm=algorithm, **changes)
        return Searcher(settings, engine.index, engine.catalogue)


def answer(searcher: Searcher, users: np.ndarray, thresholds: np.ndarray | None = None) -> Answers:
    numbers = np.arange(len(users), dtype=np.int32)
    return searcher.answer(users, numbers, Question(K, "rating"), thresholds=thresholds)


def run(searcher: Searcher, users: np.ndarray, threshold: float | None = None) -> list[float]:
    """Seconds and entries read, for each list. Quick runs are repeated, for their median."""
    thresholds = searcher.thresholds(users["ratings"])
    thresholds[:] = thresholds if threshold is None else threshold
    times: list[float] = []
    while len(times) < 5 and sum(times) < 0.2:
        start = time.thread_time()
        answer(searcher, users, thresholds)
        times.append(time.thread_time() - start)
    return [median(times) / len(users), sum(searcher.entries_read()) / len(times) / len(users)]


def figure_5(lab: Laboratory) -> Iterator[Point]:
    for name in ("gaussian", "uniform", "gamma"):
        for n in NEIGHBORS:
            searcher = lab.searcher("two_phase", distribution=name, neighbors=n)
            yield Point(5, name, n, *run(searcher, lab.random_users))


def figure_6(lab: Laboratory) -> Iterator[Point]:
    for name in ALGORITHMS:
        for n in NEIGHBORS:
            yield Point(6, name, n, *run(lab.searcher(name, neighbors=n), lab.random_users))


def figure_7(lab: Laboratory) -> Iterator[Point]:
    for size in SIZES:
        if len(users := lab.users_near(size)):
            for name in ALGORITHMS:
                yield Point(7, name, size, *run(lab.searcher(name), users))


def figure_8(lab: Laboratory) -> Iterator[Point]:
    """The last point of each series is at the threshold that the cost model chooses."""
    for size in SWEPT_SIZES:
        if len(users := lab.users_near(size)):
            middle = np.array([int(np.median(users["ratings"]))])
            chosen = lab.searcher("two_phase").thresholds(middle)[0]
            for threshold in [*THRESHOLDS.tolist(), float(chosen)]:
                cost = run(lab.searcher("two_phase"), users, threshold)
                yield Point(8, f"μ ≈ {size:,}", threshold, *cost)


def points(lab: Laboratory) -> Iterator[Point]:
    for figure in (figure_5, figure_6, figure_7, figure_8):
        yield from figure(lab)


def approximate(lab: Laboratory) -> Iterator[Figure]:
    """What skipping the second phase saves, and how much of the exact list it still finds."""
    users, names = lab.random_users, ("approximate", "two_phase")
    rough, exact = (answer(lab.searcher(name), users).entries["item"] for name in names)
    ours, theirs = (run(lab.searcher(name), users)[0] for name in names)
    name = lab.data.name
    yield Figure("Approximate: recall, pearson + rating", name, recall(rough, exact), "")
    yield Figure("Approximate: one list, pearson + rating", name, ours, "s", "two_phase", theirs)


def approximate_by_default(data: Data) -> Iterator[Figure]:
    """The same recall with the default similarity and scoring."""
    users = text(data.users_between(1, np.inf, USERS))
    rough, exact = (
        [[entry.item for entry in top] for top in data.model(algorithm=name).recommend_many(users)]
        for name in ("approximate", "auto")
    )
    yield Figure("Approximate: recall, blend + affinity", data.name, recall(rough, exact), "")


def recall(found: Any, wanted: Any) -> float:
    shared = sum(len(set(a) & set(b)) for a, b in zip(found, wanted, strict=True))
    return shared / sum(len(set(items)) for items in wanted)
