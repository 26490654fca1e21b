"""Rewrite the tables and plots of docs/performance.md from the recorded figures."""

import json

import numpy as np

from benchmarks import pages, results
from benchmarks.results import Figure

GROWTH = ("base", "10×users", "10×items", "10×ratings")
GROWING = ("Load", "Event to list, p50", "One list", "Memory when serving")
PEERS = ("LensKit", "implicit", "rtrec")


def plot_ratios(figures: list[Figure]) -> None:
    rows = list(dict.fromkeys((figure.work, figure.against) for figure in figures))
    with pages.panels(pages.IMAGES / "speed.png", 1, 1, (9, 4.6)) as axes:
        plot = axes[0, 0]
        for n, name in enumerate(dict.fromkeys(figure.data for figure in figures)):
            own = [figure for figure in figures if figure.data == name]
            places = [rows.index((figure.work, figure.against)) for figure in own]
            plot.semilogx([f.ratio for f in own], places, "os^Dv<>"[n % 7], alpha=0.8, label=name)
        aims = {(f.target, rows.index((f.work, f.against))) for f in figures if f.target}
        plot.plot(*zip(*aims, strict=True), "k|", markersize=18, label="target")
        plot.axvline(1, color="grey")
        plot.set_yticks(range(len(rows)), [f"{work}\n{against}" for work, against in rows])
        plot.set(xlabel="times as fast as the peer", ylim=(len(rows) - 0.5, -0.5))
        plot.xaxis.set_major_formatter("{x:,g}")


def plot_growth(figures: list[Figure]) -> None:
    values = {(figure.work, figure.data): figure.value for figure in figures}
    with pages.panels(pages.IMAGES / "growth.png", 1, 1, (8, 2.8)) as axes:
        plot, places = axes[0, 0], np.arange(len(GROWING))
        for n, name in enumerate(GROWTH[1:]):
            factors = [values[work, name] / values[work, GROWTH[0]] for work in GROWING]
            plot.bar_label(plot.bar(places + (n - 1) / 4, factors, 0.24, label=name), fmt="%.1f")
        plot.set_xticks(places, GROWING)
        plot.set(ylabel="times the base's", ymargin=0.15, axisbelow=True)


def main() -> None:
    names = ("speed", "streaming", "operations", "scale")
    paths = [results.RECORDED / f"{name}.json" for name in names]
    speed, streaming, operations, scale = recorded = list(map(results.read, paths))
    beside_peers = [figure for figure in speed if figure.against.startswith(PEERS)]
    plot_ratios(beside_peers)
    plot_growth(scale)
    lost = [figure for figure in beside_peers if figure.ratio < 1]
    missed = [f for figures in recorded for f in figures if f.missed or f in lost]
    parts = {
        "machine": "; ".join({json.loads(path.read_text())["machine"] for path in paths}) + ".",
        "peers": pages.grid(beside_peers),
        "library": pages.grid(figure for figure in speed if figure not in beside_peers),
        "streaming": results.table(streaming),
        "growth": pages.grid(figure for figure in scale if figure.data in GROWTH),
        "scale": pages.grid(figure for figure in scale if figure.data not in GROWTH),
        "operations": pages.grid(figure for figure in operations if figure.data != "none"),
        "start-up": results.table(figure for figure in operations if figure.data == "none"),
        "missed": shortfalls(missed),
    }
    pages.fill(pages.DOCS / "performance.md", parts)


def shortfalls(figures: list[Figure]) -> str:
    sets: dict[str, list[str]] = {}
    for figure in figures:
        work = f"{figure.work}, against {figure.against}" if figure.against else figure.work
        slower = figure.against.startswith(PEERS) and figure.ratio < 1
        sets.setdefault(work, []).append(figure.data + (" (**the peer wins**)" if slower else ""))
    lines = (f"- {work}: {', '.join(names)}".removesuffix(": none") for work, names in sets.items())
    return "\n".join(lines) or "None."


if __name__ == "__main__":
    main()
