"""The library's speed beside its peers', in one process. Run it in the peers' environment.

Everyone gets the same table of ratings, and is called through their public interface. A build may
use every core; lists are computed on one thread unless the row says otherwise. The two sides take
turns, so that a spell of noise on the machine falls on both.
"""

import ctypes
import hashlib
import pickle
import platform
import sys
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property, partial
from importlib.metadata import version
from pathlib import Path
from statistics import mean, median
from typing import Any

import numpy as np

from benchmarks import datasets, peers, results
from benchmarks.datasets import Data, text
from benchmarks.results import Figure, median_cpu_seconds, seconds
from toprecs_stream import Recommender

SETS = ("ml-latest-small", "movietweetings", "online-retail", "1m")
CACHE = Path.home() / ".cache/toprecs/benchmarks"
K = 10
BATCH, ROUNDS = 100, 5  # events before each round of lists
EVENTS, RTREC_EVENTS, EVENT_ROUNDS = 500, 50, 5
SAMPLE = 60  # users, where a list takes milliseconds
PAPER = {"similarity": "pearson", "scoring": "rating"}
EXACT_ALGORITHMS = ("naive1", "naive2", "hybrid", "two_phase")
PROFILE_SIZES = ((1, 9), (10, 29), (30, 99), (100, 299), (300, 999), (1000, 10_000))


def interactions(data: Data, stated: bool = True) -> peers.Interactions:
    ratings = data.ratings if stated and data.ratings is not None else np.ones(len(data))
    return peers.Interactions(data.users, data.items, ratings, data.timestamps.astype(int) / 1e6)


class Trial:
    """One data set, and the peers that have been trained on its history."""

    def __init__(self, data: Data) -> None:
        self.name, self.rated = data.name, data.ratings is not None
        self.history, self.events = data.hold_back(max(EVENTS, 2 * BATCH * ROUNDS))
        self.users = np.unique(self.history.users)
        self.sample = self.history.typical_users(SAMPLE)
        self._lenskit: dict[str, peers.Peer] = {}

    def train_lenskit(self, feedback: str) -> peers.Peer:
        peer = peers.LensKitKnn(feedback=feedback)
        peer.fit(interactions(self.history))
        peer.recommend(int(self.sample[0]), K)
        return peer

    def lenskit(self, feedback: str) -> peers.Peer:
        if feedback not in self._lenskit:
            self._lenskit[feedback] = self.train_lenskit(feedback)
        return self._lenskit[feedback]

    @cached_property
    def implicit(self) -> peers.ImplicitKnn:
        peer = peers.ImplicitKnn("Cosine", neighbors=200)
        peer.fit(interactions(self.history, stated=False))
        return peer

    def rtrec(self) -> peers.RtrecSlim:
        """Its first fit takes minutes and is not what we time, so it is kept between runs."""
        table = interactions(self.history)
        digest = hashlib.sha256(b"".join(column.tobytes() for column in table)).hexdigest()
        path = CACHE / f"rtrec-{version('rtrec')}-{digest[:16]}.pickle"
        if not path.exists():
            peer = peers.RtrecSlim()
            peer.fit(table)
            CACHE.mkdir(parents=True, exist_ok=True)
            path.with_suffix(".part").write_bytes(pickle.dumps(peer))
            path.with_suffix(".part").replace(path)
        return pickle.loads(path.read_bytes())

    def after_batches(self, model: Recommender, count: int = ROUNDS) -> Iterator[float]:
        """Apply one batch of events after another, and yield the time that each took."""

        def apply(batch: Data) -> None:
            model.rate_many(*batch.columns)
            model.settle()

        for n in range(count):
            yield seconds(apply, self.events[n * BATCH : (n + 1) * BATCH])


def each(work: Callable[..., Any], users: list[Any]) -> None:
    for user in users:
        work(user, K)


def lenskit_list(trial: Trial, feedback: str) -> float:
    """By its batch interface or by single calls, whichever is faster."""
    from lenskit import batch

    peer, users = trial.lenskit(feedback), trial.sample.tolist()
    together = seconds(batch.recommend, peer.model, users, K, n_jobs=1)
    return min(together, seconds(each, peer.recommend, users)) / len(users)


def medians(rounds: Iterable[tuple[float, ...]]) -> list[float]:
    return [median(column) for column in zip(*rounds, strict=True)]


def event(trial: Trial) -> Iterator[Figure]:
    """One event, then that user's fresh list."""
    model, rtrec = trial.history.model(), trial.rtrec()

    def ours(user: str, *rest: Any) -> None:
        model.rate(user, *rest)
        model.recommend(user, K)

    def theirs(row: peers.Interactions) -> None:
        rtrec.update(row)
        rtrec.recommend(row.users[0], K)

    times, their_times = [], []
    for rows in np.array_split(np.arange(EVENTS), EVENT_ROUNDS):
        times += [seconds(ours, *row) for row in trial.events[rows].events()]
        some = rows[:: EVENTS // RTREC_EVENTS]
        their_times += [seconds(theirs, interactions(trial.events[[n]])) for n in some]
    peer = median(their_times)
    yield Figure("Event to fresh list", trial.name, median(times), "s", rtrec.name, peer, 300)
    yield Figure("Event to fresh list, mean", trial.name, mean(times))


def lists(trial: Trial) -> Iterator[Figure]:
    """Everyone's list after each batch. Heads that a batch left too short deepen on our time."""
    model, users, implicit = trial.history.model(), text(trial.users), trial.implicit
    rows = interactions(trial.history, stated=False).matrix()[trial.users]
    lenskit_name = trial.lenskit("implicit").name
    rounds = [
        (
            applying,
            seconds(model.recommend_many, users, K) / len(users),
            seconds(implicit.model.recommend, trial.users, rows, K) / len(users),
            lenskit_list(trial, "implicit"),
        )
        for applying in trial.after_batches(model)
    ]
    applying, ours, theirs, lenskit = medians(rounds)
    yield Figure("One list of all users'", trial.name, ours, "s", lenskit_name, lenskit, 150)
    yield Figure("One list of all users'", trial.name, ours, "s", implicit.name, theirs, 2)
    yield Figure("One list of all users', first after a build", trial.name, rounds[0][1])
    yield Figure(f"Apply {BATCH} events", trial.name, applying)

    model, some = trial.history.model(), trial.history.typical_users(500)
    ours, theirs = medians(
        (
            seconds(each, model.recommend, text(some)) / len(some),
            seconds(each, implicit.recommend, some.tolist()) / len(some),
        )
        for _ in trial.after_batches(model)
    )
    yield Figure("One list a call", trial.name, ours, "s", lenskit_name, lenskit, 40)
    yield Figure("One list a call", trial.name, ours, "s", implicit.name, theirs)


def rating(trial: Trial) -> Iterator[Figure]:
    """The paper's similarity and scoring."""
    if trial.rated:
        model, users = trial.history.model(**PAPER), text(trial.sample)
        name = trial.lenskit("explicit").name
        ours, theirs = medians(
            (seconds(model.recommend_many, users, K) / len(users), lenskit_list(trial, "explicit"))
            for _ in trial.after_batches(model)
        )
        yield Figure("One list, pearson + rating", trial.name, ours, "s", name, theirs, 20)


def auto(trial: Trial) -> Iterator[Figure]:
    """`auto` against the fastest of the other exact algorithms, by profile size, in CPU time."""
    if not trial.rated:
        return
    groups = {sizes: text(trial.history.users_between(*sizes, 6)) for sizes in PROFILE_SIZES}
    times: dict[tuple[int, int], dict[str, float]] = {s: {} for s in groups if groups[s]}
    for algorithm in ("auto", *EXACT_ALGORITHMS):
        model = trial.history.model(algorithm=algorithm, **PAPER)
        for sizes, by_algorithm in times.items():
            users = groups[sizes]
            took = median_cpu_seconds(model.recommend_many, users, K)
            by_algorithm[algorithm] = took / len(users)
    for (least, most), by_algorithm in times.items():
        ours, best = by_algorithm.pop("auto"), min(by_algorithm.values())
        work = f"auto, {least:,} to {most:,} ratings"
        yield Figure(work, trial.name, ours, "s", "best other algorithm", best, 1 / 1.1)


def in_fresh_memory(work: Callable[[], Any]) -> float:
    """As a process's first build is: with none of the last one's memory left to use again."""
    ctypes.CDLL(None).malloc_trim(0)
    return seconds(work)


def build(trial: Trial) -> Iterator[Figure]:
    """From the table of ratings to the first answer."""

    def build_ours() -> Recommender:
        model = trial.history.model()
        model.recommend(int(trial.sample[0]), K)
        return model

    kinds = ("implicit", "explicit") if trial.rated else ("implicit",)
    builds = build_ours, *(partial(trial.train_lenskit, kind) for kind in kinds)
    ours, *peer_times = medians(tuple(map(seconds, builds)) for _ in range(ROUNDS))
    for kind, theirs in zip(kinds, peer_times, strict=True):
        yield Figure("Build", trial.name, ours, "s", trial.lenskit(kind).name, theirs, 2)
    if platform.libc_ver()[0] == "glibc":
        ours, *peer_times = medians(tuple(map(in_fresh_memory, builds)) for _ in range(ROUNDS))
        work, peer = "Build in fresh memory", "LensKit ItemKNN, the faster"
        yield Figure(work, trial.name, ours, "s", peer, min(peer_times), 2)


def threads(trial: Trial) -> Iterator[Figure]:
    """Everyone's list after each batch, on one thread and on two by turns."""
    model, users = trial.history.model(), text(trial.users)
    model.recommend_many(users, K)
    times = [
        seconds(model.recommend_many, users, K, threads=1 + n % 2)
        for n, _ in enumerate(trial.after_batches(model, 2 * ROUNDS))
    ]
    one, two = median(times[::2]), median(times[1::2])
    yield Figure("Refresh everyone, two threads", trial.name, two, "s", "one thread", one, 1.7)


ROWS = {row.__name__: row for row in (build, event, lists, rating, auto, threads)}


def measure(names: list[str], rows: list[str]) -> Iterator[Figure]:
    for name in names:
        trial = Trial(datasets.load(name))
        for row in rows:
            print(f"{name}: {row}", file=sys.stderr)
            yield from ROWS[row](trial)


def main() -> None:
    parser = results.options("speed", __doc__, ROWS)
    parser.add_argument("--data", nargs="+", default=SETS, help=datasets.HELP)
    parser.add_argument("--prepare", action="store_true", help="only compile, and train rtrec")
    arguments = parser.parse_args()
    Recommender().warm_up()
    if arguments.prepare:
        for name in arguments.data:
            Trial(datasets.load(name)).rtrec()
    else:
        results.report(measure(arguments.data, arguments.rows), arguments.json)


if __name__ == "__main__":
    main()
