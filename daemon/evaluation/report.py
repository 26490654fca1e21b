"""The results of an evaluation, as JSON, as tables and as a plot."""

import re
from pathlib import Path
from typing import Any

import msgspec
from rich import box
from rich.table import Table
from rich.text import Text

from ..errors import printable
from . import metrics
from .metrics import Estimate
from .splits import Protocol
from .trial import HEADLINE, Outcome

POPULARITY = "popularity"
TUNED = "tuned"
_TITLES = {"ndcg": "nDCG", "recall": "recall", "hit_rate": "hit rate"}
_UNITS = {"d": 86_400, "h": 3600, "m": 60}


class Result(msgspec.Struct):
    name: str
    refresh_every: float | None  # seconds
    ndcg: Estimate
    recall: Estimate
    hit_rate: Estimate
    gain: Estimate | None  # in the headline metric, over the first result
    coverage: float
    rmse: Estimate | None
    mae: Estimate | None
    predicted: float | None

    @classmethod
    def of(cls, name: str, refresh: float | None, outcome: Outcome, first: Outcome) -> "Result":
        errors = outcome.errors, outcome.error_users
        return cls(
            name,
            refresh,
            **{metric: outcome.estimate(metric) for metric in metrics.RANKING},
            gain=None if outcome is first else outcome.gain_over(first),
            coverage=outcome.coverage,
            rmse=metrics.rmse(*errors) if len(outcome.errors) else None,
            mae=metrics.mae(*errors) if len(outcome.errors) else None,
            predicted=outcome.predicted,
        )

    @property
    def label(self) -> str:
        name = re.sub(r",(?=[a-z])", ", ", printable(self.name))  # so that it wraps between pairs
        if (seconds := self.refresh_every) is None:
            return name
        unit = next((unit for unit, length in _UNITS.items() if seconds % length == 0), "s")
        return f"{name}, every {seconds / _UNITS.get(unit, 1):g}{unit}"


class Report(msgspec.Struct):
    protocol: Protocol
    k: int
    seed: int
    repeats: bool
    events: int
    users: int
    items: int
    lists: int  # how many were scored for each result
    results: list[Result]
    tuned: dict[str, Any] | None = None

    @property
    def title(self) -> str:
        if self.protocol == "holdout":
            return f"Hold-out: the top {self.k} of {self.lists:,} users"
        return f"Replay: the top {self.k} before each of {self.lists:,} events"

    @property
    def shown(self) -> list[str]:
        """A replayed list has one target, so its recall is its hit rate."""
        return list(metrics.RANKING) if self.protocol == "holdout" else ["hit_rate", "ndcg"]


def to_json(report: Report) -> str:
    plain = msgspec.structs.asdict(report)
    plain["results"] = [
        {
            name: value._asdict() if isinstance(value, Estimate) else value
            for name, value in msgspec.structs.asdict(result).items()
        }
        for result in report.results
    ]
    return msgspec.json.format(msgspec.json.encode(plain)).decode()


def tables(report: Report) -> list[Table]:
    headline = _TITLES[HEADLINE[report.protocol]]
    titles = [_TITLES[metric] for metric in report.shown]
    lists = _table(f"{report.title} (± is a 95% interval)", *titles, f"{headline} gain", "coverage")
    ratings = _table(
        "Predicted ratings (popularity gives the item's mean)", "RMSE", "MAE", "predicted"
    )
    for result in report.results:
        label = Text(result.label)
        scores = [_cell(getattr(result, metric)) for metric in report.shown]
        lists.add_row(label, *scores, _cell(result.gain, "+"), f"{result.coverage:.1%}")
        if result.predicted is not None:
            ratings.add_row(label, _cell(result.rmse), _cell(result.mae), f"{result.predicted:.1%}")
    return [table for table in (lists, ratings) if table.row_count]


def config_lines(report: Report) -> str:
    """The tuned settings, as YAML."""
    changed = any(result.name == TUNED for result in report.results)
    verdict = "The `tuned` row" if changed else "No change was clearly better than these"
    lines = [f"  {name}: {value:g}" for name, value in (report.tuned or {}).items()]
    return "\n".join([f"# {verdict}, for config.yaml:", "model:", *lines])


def _table(title: str, *columns: str) -> Table:
    table = Table(title=title, title_justify="left", box=box.SIMPLE_HEAD, pad_edge=False)
    table.add_column(overflow="fold", min_width=20)
    for column in columns:
        table.add_column(column, justify="right", overflow="fold")
    return table


def _cell(estimate: Estimate | None, sign: str = "") -> str:
    if estimate is None:
        return ""
    margin = "" if estimate.low is None else f" ±{max(_reach(estimate)):.3f}"
    return f"{estimate.value:{sign}.3f}{margin}"


def _reach(estimate: Estimate) -> tuple[float, float]:
    """How far the interval goes below and above the value."""
    value, low, high = estimate
    return (0, 0) if low is None or high is None else (value - low, high - value)


def plot(report: Report, path: Path) -> None:
    """One panel of bars for each ranking metric, and one for coverage."""
    from matplotlib.figure import Figure  # slow to import, and only this needs it

    results, rows = report.results, range(len(report.results))
    panels = {_TITLES[m]: [getattr(result, m) for result in results] for m in report.shown}
    panels["coverage"] = [Estimate(result.coverage, None, None) for result in results]
    colors = ["#9aa0a6" if result.name == POPULARITY else "#2a6fb0" for result in results]
    figure = Figure((3 + 2.2 * len(panels), 1.3 + 0.4 * len(results)), layout="constrained")
    figure.suptitle(f"{report.title}, with 95% intervals")
    all_axes = figure.subplots(1, len(panels), sharey=True)
    for axes, (title, estimates) in zip(all_axes, panels.items(), strict=True):
        reach = list(zip(*map(_reach, estimates), strict=True))
        bars = axes.barh(rows, [e.value for e in estimates], xerr=reach, color=colors)
        axes.bar_label(bars, fmt="%.3f", padding=3, fontsize=8)
        axes.margins(x=0.25)
        axes.set(title=title, xlim=(0, None))
        axes.spines[["top", "right"]].set_visible(False)
    all_axes[0].set_yticks(rows, [result.label for result in results], parse_math=False)
    all_axes[0].invert_yaxis()
    figure.savefig(path, dpi=150)
