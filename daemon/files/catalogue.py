"""Catalogue files: the title, categories and availability of items."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import polars as pl

from ..messages import MAX_CATEGORIES, MAX_TITLE_LENGTH
from ..settings import Settings
from ..stream import SetItem
from .cells import clean_ids
from .headers import CATALOGUE
from .lines import decode_lines, is_json_lines
from .reading import FileError, Tally, read_text, saved_at
from .table import Table

_AVAILABLE = {
    **dict.fromkeys(["true", "yes", "y", "t", "1", "available", "instock"], True),
    **dict.fromkeys(["false", "no", "n", "f", "0", "unavailable", "outofstock", "soldout"], False),
}
_NO_CATEGORY = {"", "(no genres listed)"}  # the second is MovieLens's


@dataclass
class Catalogue:
    """One event for each item that the files name, and each file's skipped rows."""

    items: list[SetItem] = field(default_factory=list)
    skipped: dict[Path, Tally] = field(default_factory=dict)


def read_catalogue(
    paths: Iterable[Path | str], encoding: str = "utf-8", timestamp: np.datetime64 | None = None
) -> Catalogue:
    """Merge catalogue files. An item's categories add up; otherwise its last row wins.

    The events are stamped with `timestamp`, or else with the time of the newest file.
    """
    files = [Path(path) for path in paths]
    if files and timestamp is None:
        timestamp = np.datetime64(max(map(saved_at, files)), "us")
    merged: dict[str, SetItem] = {}
    categories: dict[str, dict[str, None]] = {}
    catalogue = Catalogue()
    for path in files:
        rows, catalogue.skipped[path] = _read(path, encoding)
        for row in rows:
            old = merged.get(row.item, row)
            title = old.title if row.title is None else row.title
            available = old.available if row.available is None else row.available
            merged[row.item] = SetItem(row.item, title, None, available, timestamp)
            if row.categories is not None:
                categories.setdefault(row.item, {}).update(dict.fromkeys(row.categories))
    for item, names in categories.items():
        if len(names) > MAX_CATEGORIES:
            raise FileError(f"item {item:.40} has more than {MAX_CATEGORIES} categories; drop some")
        merged[item] = merged[item]._replace(categories=list(names))
    catalogue.items = list(merged.values())
    return catalogue


def _read(path: Path, encoding: str) -> tuple[list[SetItem], Tally]:
    text = read_text(path, encoding)
    try:
        if is_json_lines(text):
            batch, skipped = decode_lines(text, saved_at(path), Settings(), {})
            rows = [edit for edit in batch.edits if isinstance(edit, SetItem)]
            if len(rows) + skipped.total < len(batch):
                raise FileError('a catalogue holds only messages with "type": "item"')
        else:
            table = Table(text, CATALOGUE, {})
            rows, skipped = _from_table(table), table.skipped
        if not rows:
            raise FileError(f"no usable rows: {'; '.join(skipped.lines()) or 'it has none'}")
    except FileError as error:
        raise FileError(f"{path}: {error}") from None
    return rows, skipped


def _from_table(table: Table) -> list[SetItem]:
    clean_ids(table, "item")
    fields = (pl.col(role).is_null() for role in table.names if role != "item")
    table.skip("nothing but an id", pl.all_horizontal(fields), "item")
    if "title" in table:
        too_long = pl.col("title").str.len_chars() > MAX_TITLE_LENGTH
        table.skip(f"more than {MAX_TITLE_LENGTH} characters in the title", too_long)
    if "available" in table:
        words = table.frame["available"].str.to_lowercase().str.replace_all(r"[\s_]", "")
        known = words.replace_strict(_AVAILABLE, default=None, return_dtype=pl.Boolean)
        table.convert("available", known, "an availability that is neither true nor false")
    return [
        SetItem(
            row["item"],
            row.get("title"),
            _split(row["categories"] or "") if "categories" in table else None,
            row.get("available"),
        )
        for row in table.frame.iter_rows(named=True)
    ]


def _split(cell: str) -> list[str]:
    """The names in "A|B", "A; B", "A, B" or "['A', 'B']". Between bars, a comma is text."""
    if quoted := re.fullmatch(r"""\[\s*(?:["'](.*)["'])?\s*\]""", cell):
        names = re.split(r"""["'],\s*["']""", quoted[1] or "")
    else:
        names = cell.split(next((mark for mark in "|;" if mark in cell), ","))
    return [name for name in map(str.strip, names) if name not in _NO_CATEGORY]
