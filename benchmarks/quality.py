"""The default's lists against the peers', on the splits of `toprecs evaluate`.

    python -m benchmarks.quality [holdout] [unseen] [replay] [terms] [churn] [--data FILE ...]

Run it in the peers' environment. It prints Markdown tables, and exits with 1 if a target is missed.
"""

import argparse
import operator
import sys
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import pairwise, product
from pathlib import Path

import numpy as np

from benchmarks import peers
from benchmarks.batch_jobs import DAY, Batch, DailyWithCurrentRatings, Entrant
from benchmarks.datasets import FILES
from toprecs_daemon.evaluation import splits, trial
from toprecs_daemon.evaluation.contenders import Model, Popularity
from toprecs_daemon.evaluation.events import Events, in_time_order
from toprecs_daemon.evaluation.trial import Outcome
from toprecs_daemon.files import read_ratings
from toprecs_stream import ModelSettings
from toprecs_stream.inputs import MICROS

TARGETED = ("ml-latest-small", "movietweetings", "online-retail")
REPLAYED = ("movietweetings", "online-retail")


def entrants(peer: Callable[..., peers.Peer], *values: float, rated: bool = True) -> list[Entrant]:
    forms = (False, True) if rated else (False,)
    return [Entrant(partial(peer, value), form) for value in values for form in forms]


# Each family is reported at its best member, which is picked on the test data itself.
ITEM_KNN = {
    **{
        name: entrants(partial(peers.ImplicitKnn, name), 2, 3, 5, 10, 20, 50, 100, 200, 500, 1000)
        for name in peers.ImplicitKnn.WEIGHTINGS
    },
    "LensKit": entrants(peers.LensKitKnn, 2, 5, 20, 100, rated=False),
}
OTHERS = {
    "ALS": entrants(peers.LensKitAls, 2, 10, 40, rated=False),
    "SLIM": entrants(peers.RtrecSlim, 50, rated=False),
    "EASE": entrants(peers.Ease, 500),
}
VARIANTS: dict[str, dict[str, float | str]] = {
    "the default": {},
    "`trend: 0`": {"trend": 0},
    "`popularity_discount: 0`": {"popularity_discount": 0},
    "`shrinkage: 0`": {"shrinkage": 0},
    "`recency: 1000`": {"recency": 1000},
    "every rating in the trend's window": {"trend_window": 1e10},
    "`jaccard` + `affinity`": {"similarity": "jaccard"},
    "`blend` + `sum`": {"scoring": "sum"},
    "`cosine` + `sum`": {"similarity": "cosine", "scoring": "sum"},
    "`pearson` + `rating`": {"similarity": "pearson", "scoring": "rating"},
}
GRID = {"popularity_discount": (0, 0.1, 0.25, 0.5), "trend": (0, 4, 8, 16), "recency": (2, 5, 20)}


@dataclass
class DataSet:
    name: str
    settings: ModelSettings
    events: Events

    @classmethod
    def read(cls, name: str) -> "DataSet":
        file = read_ratings(FILES.get(name, name))
        settings = ModelSettings(scale=file.scale or ModelSettings().scale)
        return cls(Path(name).name, settings, in_time_order(file, settings))

    @cached_property
    def held_out(self) -> splits.Split:
        return splits.hold_out(self.events)

    def ours(self, split: splits.Split, **changes: float | str) -> Outcome:
        return trial.run(split, Model(replace(self.settings, **changes), self.events))

    def popularity(self, split: splits.Split) -> Outcome:
        return trial.run(split, Popularity(self.settings, self.events))

    def peer(self, split: splits.Split, entrant: Entrant, wrap: type[Batch] = Batch) -> Outcome:
        return trial.run(split, wrap(entrant, self.settings, self.events))

    def best(self, split: splits.Split, family: list[Entrant]) -> tuple[Entrant, Outcome]:
        rated = not np.isnan(self.events.ratings).any()
        tried = [(each, self.peer(split, each)) for each in family if rated or not each.rated]
        return max(tried, key=lambda pair: value(pair[1]))

    @cached_property
    def rivals(self) -> dict[str, tuple[str, Outcome]]:
        found = {"popularity": ("popularity", self.popularity(self.held_out))}
        for family, members in (ITEM_KNN | OTHERS).items():
            entrant, outcome = self.best(self.held_out, members)
            found[family] = entrant.name, outcome
        return found

    @cached_property
    def bar(self) -> float:
        """The hold-out target: 1.1 times popularity and the best item-kNN, and at least EASE."""
        scores = {name: value(outcome) for name, (_, outcome) in self.rivals.items()}
        return max(1.1 * max(scores[name] for name in ("popularity", *ITEM_KNN)), scores["EASE"])


def value(outcome: Outcome) -> float:
    return outcome.estimate().value


def show(title: str, ours: Outcome, others: Iterable[tuple[str, Outcome]]) -> None:
    print(f"\n| {title} | value | the default's lead, 95% interval | coverage |\n|---|---|---|---|")
    for name, outcome in [("toprecs-stream", ours), *others]:
        gain = ours.gain_over(outcome)
        lead = "" if outcome is ours else f"{gain.low:+.4f} to {gain.high:+.4f}"
        print(f"| {name} | {value(outcome):.4f} | {lead} | {outcome.coverage:.1%} |")


def verdict(what: str, reached: float, target: float) -> bool:
    word = "met" if reached >= target else "MISSED"
    print(f"\n{what}: {reached:.4f} against a target of {target:.4f}: {word}", flush=True)
    return reached >= target


def holdout(sets: list[DataSet]) -> Iterator[bool]:
    for data in sets:
        ours = data.ours(data.held_out)
        show(f"{data.name}: nDCG@10 of {len(ours.users):,} users", ours, data.rivals.values())
        yield verdict(f"{data.name}, hold-out", value(ours), data.bar)


def unseen(sets: list[DataSet]) -> Iterator[bool]:
    """Choose the constants on all the sets but one, by their mean or least share of the target."""
    if len(sets) < 2:
        return
    grid = [dict(zip(GRID, values, strict=True)) for values in product(*GRID.values())]
    scores = np.array([[value(d.ours(d.held_out, **point)) for d in sets] for point in grid])
    shares = scores / [data.bar for data in sets]
    for rule, (n, data) in product((np.mean, np.min), enumerate(sets)):
        chosen = rule(np.delete(shares, n, axis=1), axis=1).argmax()
        what = f"{data.name}, with {grid[chosen]} by the others' {rule.__name__}"
        yield verdict(what, scores[chosen, n], data.bar)
    print(f"\n{(shares >= 1).all(axis=1).sum()} of {len(grid)} grid points meet every target")


def replay(sets: list[DataSet]) -> Iterator[bool]:
    for data in sets:
        if data.name in FILES and data.name not in REPLAYED:
            continue
        live = splits.replay(data.events)
        daily = live.refreshed_every(DAY)
        ours = data.ours(live)
        rows = [
            (
                "toprecs-stream, blind to events of the same second",
                data.ours(live.refreshed_every(1)),
            ),
            ("toprecs-stream, daily", data.ours(daily)),
            ("popularity", data.popularity(live)),
            ("most rated in 7 days, daily", data.peer(daily, Entrant(peers.Trending, False))),
        ]
        # Training every peer at every K on every day takes hours, so a sample of days picks the K.
        days = np.unique(daily.known)[::7]
        some = daily.only(np.isin(daily.known, days))
        picked = [data.best(some, family)[0] for family in ITEM_KNN.values()]
        entrant, nightly = data.best(daily, picked)
        current = data.peer(live, entrant, DailyWithCurrentRatings)
        rows += [(f"{entrant.name}, daily", nightly), ("the same, with current ratings", current)]
        show(f"{data.name}: hit rate over {len(ours.users):,} events", ours, rows)
        yield verdict(f"{data.name}, replay", value(ours), 2 * value(nightly))


def terms(sets: list[DataSet]) -> None:
    """What each part of the default is worth, by taking it away."""
    print("\n| nDCG@10 |", *(f"{data.name} |" for data in sets), "\n|---|" + "---|" * len(sets))
    for name, changes in VARIANTS.items():
        print(f"| {name} |", *(f"{value(d.ours(d.held_out, **changes)):.3f} |" for d in sets))


def churn(sets: list[DataSet], hours: int = 72, users: int = 300) -> None:
    """What the trend costs: the share of lists that change in an hour of the stream."""
    print("\n| lists changed in an hour | `trend` | mean | worst |\n|---|---|---|---|")
    for data, trend in product(sets, (0, ModelSettings().trend)):
        events, known = data.events, splits.replay(data.events).past
        sample = np.random.default_rng(0).permutation(np.unique(known.users))[:users]
        times = known.micros[-1] + np.arange(hours + 1) * 3600 * MICROS
        model, lists = Model(replace(data.settings, trend=trend), events), []
        for start, end in pairwise([0, *np.searchsorted(events.micros, times)]):
            model.learn(events[start:end])
            lists.append(model.lists(sample, 10))
        changed = [np.mean(list(map(operator.ne, *pair))) for pair in pairwise(lists)]
        print(f"| {data.name} | {trend:g} | {np.mean(changed):.1%} | {max(changed):.1%} |")


def main() -> None:
    parts = {part.__name__: part for part in (holdout, unseen, replay, terms, churn)}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(parts)}; all by default")
    parser.add_argument("--data", nargs="+", default=TARGETED, help="sets, or ratings files")
    arguments = parser.parse_args()
    if unknown := set(arguments.parts) - set(parts):
        parser.error(f"no such part: {', '.join(unknown)}")
    sets = [DataSet.read(name) for name in arguments.data]
    met = [passed for name in arguments.parts or parts for passed in parts[name](sets) or ()]
    sys.exit(not all(met))


if __name__ == "__main__":
    main()
