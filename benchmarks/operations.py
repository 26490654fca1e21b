"""Everything else that a user waits for. Medians of CPU time, with deferred work included."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from statistics import median
from typing import Any, get_args

import numpy as np

from benchmarks import datasets, results
from benchmarks.datasets import Data, text
from benchmarks.results import Figure, cpu_seconds, median_cpu_seconds
from toprecs_daemon.files import read_ratings
from toprecs_stream import Recommender
from toprecs_stream.settings import Scoring, Similarity

SETS = ("ml-latest-small", "1m")
CALLS = 60
CATEGORIES = 20
FIRST_LIST = "from toprecs_stream import Recommender; Recommender().warm_up()"


def median_call(work: Callable[[Any], Any], inputs: Iterable[Any]) -> float:
    return median(cpu_seconds(work, each) for each in inputs)


def models(data: Data) -> Iterator[Figure]:
    """Each similarity with the default scoring, and each scoring with the default similarity."""
    history, events = data.hold_back(CALLS)
    users = text(history.typical_users(CALLS))
    pairs = [(similarity, "affinity") for similarity in get_args(Similarity)]
    pairs += [("blend", scoring) for scoring in get_args(Scoring) if scoring != "affinity"]
    for similarity, scoring in pairs:
        model = history.model(similarity=similarity, scoring=scoring)

        def event(row: tuple[Any, ...], model: Recommender = model) -> None:
            model.rate(*row)
            model.recommend(row[0])

        listing = median_cpu_seconds(model.recommend_many, users) / len(users)
        yield Figure(f"{similarity} + {scoring}, one list", data.name, listing)
        eventful = median_call(event, events.events())
        yield Figure(f"{similarity} + {scoring}, event to list", data.name, eventful)


def with_categories(data: Data, **settings: Any) -> Recommender:
    model = data.model(**settings)
    for item in model.items():
        model.set_item(item, f"Item {item}", [f"c{int(item) % CATEGORIES}"])
    model.settle()
    return model


def reads(data: Data) -> Iterator[Figure]:
    model, random = with_categories(data), np.random.default_rng(0)
    users, catalogue = text(data.typical_users(CALLS)), model.items()
    items = text(random.choice(data.items, CALLS))  # as often as they are rated
    baskets = [text(random.choice(data.items, 5)) for _ in range(CALLS)]
    some = random.choice(catalogue, 100).tolist()
    model.recommend_many(model.users())
    calls: dict[str, tuple[Callable[[Any], Any], list[Any]]] = {
        "A list": (model.recommend, users),
        "A list of 100": (partial(model.recommend, k=100), users),
        "A list, explained": (partial(model.recommend, explain=3), users),
        "A list from one category of 20": (partial(model.recommend, category="c0"), users),
        "A list from 100 allowed items": (partial(model.recommend, allow=some), users),
        "A list without 100 items": (partial(model.recommend, exclude=some), users),
        "A basket of five": (model.recommend_basket, baskets),
        "Similar items": (model.similar_items, items),
        "A predicted rating": (partial(model.predict, item=items[0]), users),
        "Popular items": (model.popular, [10] * CALLS),
        "Search by title": (model.search, items),
    }
    for work, (call, inputs) in calls.items():
        yield Figure(work, data.name, median_call(call, inputs))
    mixed = with_categories(data, category_weight=0.2)
    yield Figure("A list with category_weight", data.name, median_call(mixed.recommend, users))


def deletions(data: Data) -> Iterator[Figure]:
    model = data.model()
    sample = data[np.random.default_rng(0).choice(len(data), CALLS)].events()

    def settled(delete: Callable[..., None], ids: tuple[str, ...]) -> None:
        delete(*ids)
        model.settle()

    calls = {
        "Delete a rating": (model.unrate, [row[:2] for row in sample]),
        "Forget a user": (model.forget_user, zip(text(data.typical_users(15)))),
        "Remove a much-rated item": (model.remove_item, {row[1:2] for row in sample[:15]}),
    }
    for work, (delete, inputs) in calls.items():
        yield Figure(work, data.name, median_call(partial(settled, delete), inputs))
    yield Figure("Snapshot", data.name, median_cpu_seconds(model.snapshot))


def python(*arguments: Any, **environment: str) -> None:
    command = [sys.executable, *map(str, arguments)]
    subprocess.run(command, check=True, capture_output=True, env=os.environ | environment)


def files(data: Data) -> Iterator[Figure]:
    """Commands are timed whole, with their start-up."""
    with tempfile.NamedTemporaryFile("w", suffix=".csv") as file:
        file.write("user,item,rating,timestamp\n")
        file.writelines(f"{u},{i},{r or ''},{at:.0f}\n" for u, i, r, at in data.events())
        file.flush()
        yield Figure("Read a CSV file", data.name, median_cpu_seconds(read_ratings, file.name))
        for command in ("replay", "evaluate"):
            took = cpu_seconds(python, "-m", "toprecs_daemon", command, file.name)
            yield Figure(f"toprecs {command}", data.name, took)


def start_up() -> Iterator[Figure]:
    yield Figure(
        "toprecs --help", "none", median_cpu_seconds(python, "-m", "toprecs_daemon", "--help")
    )
    cached = median_cpu_seconds(python, "-c", FIRST_LIST)
    yield Figure("Start Python and load the kernels", "none", cached, target=3)
    with tempfile.TemporaryDirectory() as empty:
        first = cpu_seconds(python, "-c", FIRST_LIST, NUMBA_CACHE_DIR=empty)
    yield Figure("The same the first time, compiling", "none", first)


ROWS = {row.__name__: row for row in (models, reads, deletions, files)}


def measure(names: list[str], rows: list[str]) -> Iterator[Figure]:
    if on_data := [ROWS[row] for row in rows if row in ROWS]:
        for data in map(datasets.load, names):
            for row in on_data:
                print(f"{data.name}: {row.__name__}", file=sys.stderr)
                yield from row(data)
    if "start_up" in rows:
        yield from start_up()


def main() -> None:
    parser = results.options("operations", __doc__, [*ROWS, "start_up"])
    parser.add_argument("--data", nargs="+", default=SETS, help=datasets.HELP)
    arguments = parser.parse_args()
    Recommender().warm_up()
    results.report(measure(arguments.data, arguments.rows), arguments.json)


if __name__ == "__main__":
    main()
