"""Figures 4 to 8 of TopRecs."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.pages import panels
from benchmarks.papers.toprecs import Point
from toprecs_stream.topk.cost import best_theta, expected_cost

ITEMS = 17_000
COLORS = {"naive1": "C0", "naive2": "C1", "hybrid": "C2", "two_phase": "C3", "auto": "black"}
X_LABELS = {
    5: "neighbours, N",
    6: "neighbours, N",
    7: "profile size, μ",
    8: "normalised similarity threshold (★: the cost model's)",
}


def figure_4(path: Path) -> None:
    neighbors = np.arange(2, 21)
    with panels(path, 1, 4, (10, 2.8), sharey=True) as axes:
        for plot, size in zip(axes[0], (50, 100, 200, 500), strict=True):
            bound = [expected_cost(best_theta(size, n), size, n) for n in neighbors.tolist()]
            costs = {
                "naive1": np.log2(neighbors) * ITEMS * size,
                "naive2": neighbors * ITEMS**2 / size,
                "two_phase": np.array(bound) * ITEMS * size,
            }
            for name, cost in costs.items():
                plot.semilogy(neighbors, cost, label=name, color=COLORS[name])
            plot.set(title=f"μ = {size}", xlabel="neighbours, N", xticks=[2, 5, 10, 15, 20])
        axes[0, 0].set_ylabel("expected operations")


def _curve(plot: Any, points: Sequence[Point], y: Sequence[float]) -> None:
    figure, name, x = points[0].figure, points[0].series, [point.x for point in points]
    if figure == 8:
        (line,) = plot.plot(x[:-1], y[:-1], label=name)
        plot.plot(x[-1], y[-1], "*", markersize=12, color=line.get_color(), mec="black")
    else:
        dashes = "--" if name in ("hybrid", "gamma") else "-"  # each lies on another line
        plot.plot(x, y, dashes, marker="o", markersize=3, label=name, color=COLORS.get(name))
        plot.set_xscale("log" if figure == 7 else "linear")
        plot.set_xticks(x, [f"{value:,g}" for value in x])
    plot.set(xlabel=X_LABELS[figure], yscale="linear" if figure == 5 else "log")


def measured(path: Path, figure: int, by_data: Mapping[str, Sequence[Point]]) -> None:
    """A column for each data set: time above, and entries read below."""
    with panels(path, 2, len(by_data), (max(7, 4.5 * len(by_data)), 5.2), sharex="col") as axes:
        for (timed, counted), (name, points) in zip(axes.T, by_data.items(), strict=True):
            points = [point for point in points if point.figure == figure]
            for series in dict.fromkeys(point.series for point in points):
                own = [point for point in points if point.series == series]
                _curve(timed, own, [point.seconds * 1e3 for point in own])
                _curve(counted, own, [point.entries / 1e3 for point in own])
            timed.set(title=name, xlabel="", ylabel="ms a list")
            counted.set_ylabel("thousands of entries a list")
