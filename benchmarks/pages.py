"""Writing the recorded figures into the docs, as tables and pictures."""

import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import matplotlib.figure
from matplotlib import ticker
from PIL import Image

from benchmarks.results import Figure, markdown, quantity

DOCS = Path(__file__).parent.parent / "docs"
IMAGES = DOCS / "images"


def fill(page: Path, parts: Mapping[str, str]) -> None:
    """Put each part between the page's `<!-- NAME -->` and the next `<!-- end -->`."""
    text = page.read_text()
    for name, new in parts.items():
        found = re.search(f"<!-- {name} -->\n(.*?)<!-- end -->", text, re.DOTALL)
        if found is None:
            raise ValueError(f"{page} has no place for {name!r}: add <!-- {name} --> to it")
        text = f"{text[: found.start(1)]}{new}\n{text[found.end(1) :]}"
    page.write_text(text)


def part(figures: Iterable[Figure], name: str) -> list[Figure]:
    """The figures whose work begins with "NAME: ", without that beginning."""
    chosen = (figure for figure in figures if figure.work.startswith(f"{name}: "))
    return [replace(figure, work=figure.work.removeprefix(f"{name}: ")) for figure in chosen]


def grid(figures: Iterable[Figure], corner: str = "Work") -> str:
    """A row for each work and a column for each data set. A missed target is in bold."""
    rows: dict[str, dict[str, str]] = {}
    for figure in figures:
        label, cell = figure.work, quantity(figure.value, figure.unit)
        if figure.ratio is not None:
            label += f" / {figure.against}"
            cell += f" / {quantity(figure.theirs, figure.unit)}: {quantity(figure.ratio, '×')}"
        if figure.target is not None:
            label += f" (target {figure.goal})"
        rows.setdefault(label, {})[figure.data] = f"**{cell}**" if figure.missed else cell
    names = list(dict.fromkeys(name for cells in rows.values() for name in cells))
    body = ([label, *(cells.get(name, "") for name in names)] for label, cells in rows.items())
    return markdown([corner, *names], body)


@contextmanager
def panels(
    path: Path, rows: int, columns: int, inches: tuple[float, float], **sharing: Any
) -> Iterator[Any]:
    """A grid of plots, saved as a small PNG with the first one's legend above it."""
    picture = matplotlib.figure.Figure(inches, layout="constrained")
    axes = picture.subplots(rows, columns, squeeze=False, **sharing)
    yield axes
    for plot in axes.flat:
        plot.grid(alpha=0.3)
        plot.spines[["top", "right"]].set_visible(False)
        plot.xaxis.set_minor_formatter(ticker.NullFormatter())
        if plot.get_yscale() == "log" and plot.get_ylim()[1] < 1e6:
            plot.yaxis.set_major_locator(ticker.LogLocator(subs=(1, 3)))
            plot.yaxis.set_major_formatter("{x:,g}")
            plot.yaxis.set_minor_formatter(ticker.NullFormatter())
    lines, labels = axes[0, 0].get_legend_handles_labels()
    columns = min(len(labels), 5)
    picture.legend(lines, labels, loc="outside upper center", ncols=columns, frameon=False)
    path.parent.mkdir(exist_ok=True)
    picture.savefig(path, dpi=90)
    Image.open(path).convert("RGB").quantize(128, Image.Quantize.FASTOCTREE).save(path)
