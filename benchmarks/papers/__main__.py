"""Run both papers' experiments, and redraw the pictures and tables of docs/papers.md.

A Netflix shape needs about 14 GiB. A data set that is left out keeps its recorded results, so
`--data` with no names only redraws.
"""

import argparse
import json
import sys

from benchmarks import datasets, pages, results
from benchmarks.papers import pictures, restaurants, toprecs
from toprecs_stream import Recommender

FIGURES = results.RECORDED / "papers.json"
CURVES = results.RECORDED / "curves"


def measure(name: str) -> None:
    print(f"{name}: building", file=sys.stderr)
    data = datasets.load(name)
    if name == "restaurants":
        results.report(restaurants.figures(), FIGURES)
        return
    if len(data) < 2_000_000:  # it builds two more models
        results.report(toprecs.approximate_by_default(data), FIGURES)
    lab = toprecs.Laboratory(data)
    print(f"{name}: measuring", file=sys.stderr)
    results.report(toprecs.approximate(lab), FIGURES)
    points = [[*p[:2], *(float(f"{x:.4g}") for x in p[2:])] for p in toprecs.points(lab)]
    CURVES.mkdir(exist_ok=True)
    (CURVES / f"{data.name}.json").write_text(json.dumps(points, ensure_ascii=False) + "\n")


def redraw() -> None:
    by_data = {
        path.stem: [toprecs.Point(*point) for point in json.loads(path.read_text())]
        for path in sorted(CURVES.glob("*.json"))
    }
    pictures.figure_4(pages.IMAGES / "figure-4.png")
    for number in (5, 6, 7, 8):
        pictures.measured(pages.IMAGES / f"figure-{number}.png", number, by_data)
    figures = results.read(FIGURES)
    tables = {
        part: pages.grid(pages.part(figures, part)) for part in ("Approximate", "Restaurants")
    }
    pages.fill(pages.DOCS / "papers.md", tables)


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.papers", description=__doc__)
    default = ["restaurants", "ml-latest-small", "netflix-tenth"]
    parser.add_argument("--data", nargs="*", default=default, help=datasets.HELP)
    names = parser.parse_args().data
    Recommender().warm_up()
    for name in names:
        measure(name)
    redraw()


if __name__ == "__main__":
    main()
