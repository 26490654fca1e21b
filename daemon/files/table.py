"""Finds the table in a delimited file, and reads the wanted columns as text."""

import csv
import io
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import suppress
from itertools import islice
from typing import NamedTuple

import polars as pl

from . import headers
from .headers import Schema
from .reading import FileError, Tally

# In order of preference: a comma may be a decimal mark, and a bar or a space part of a title.
_SEPARATORS = ("::", "\t", ";", ",", "|", " ")
_UNIT = "\x1f"  # stands in for "::", since table readers take one character
_SAMPLE_BYTES, _SAMPLE_ROWS = 1 << 18, 100
MAX_COLUMNS = 2000


class _Layout(NamedTuple):
    separator: str
    start: int  # the lines above the data
    header: list[str] | None
    width: int
    columns: dict[str, int]


class Table:
    """A text column for each role that the file has, and `row`. Blank cells are null."""

    def __init__(self, text: bytes, schema: Schema, stated: Mapping[str, str]) -> None:
        layout = _find_layout(text[:_SAMPLE_BYTES].decode(errors="ignore"), schema, stated)
        if layout.width > MAX_COLUMNS:
            raise FileError(f"more than {MAX_COLUMNS} columns; keep those that matter")
        names = layout.header or [f"column {n + 1}" for n in range(layout.width)]
        headers.check_stated(names, stated)
        headers.check_distinct(names, [c for r, c in layout.columns.items() if r not in stated])
        #: What the file calls the column of each role.
        self.names = {role: names[column].strip() for role, column in layout.columns.items()}
        self.skipped = Tally()
        self.frame = _read(text, layout).filter(pl.any_horizontal(pl.exclude("row").is_not_null()))
        self.skip("more cells than there are columns", pl.col("extra").is_not_null())
        if layout.header:
            repeats = (pl.col(role) == name for role, name in self.names.items())
            self.skip("the header again", pl.all_horizontal(repeats))

    def __contains__(self, role: str) -> bool:
        return role in self.names

    def skip(self, cause: str, where: pl.Expr, show: str | None = None) -> None:
        """Drop and count the rows `where`, quoting the first one's cell in the column `show`."""
        wrong = self.frame.select(where.fill_null(False)).to_series()
        if wrong.any():
            first = self.frame.row(int(wrong.arg_true()[0]), named=True)
            self.skipped.add(cause, int(wrong.sum()), first["row"], show and str(first[show]))
            self.frame = self.frame.filter(~wrong)

    def convert(self, role: str, values: pl.Series, cause: str) -> None:
        """Replace a column by its parsed `values`, skipping the rows whose text gave none."""
        self.frame = self.frame.with_columns(parsed=values)
        self.skip(cause, pl.col("parsed").is_null() & pl.col(role).is_not_null(), role)
        self.frame = self.frame.drop(role).rename({"parsed": role})


def _find_layout(sample: str, schema: Schema, stated: Mapping[str, str]) -> _Layout:
    splits = {separator: list(_split(sample, separator)) for separator in _SEPARATORS}
    # A header is known by its names, so whatever stands above it is passed over.
    headed = [
        _Layout(separator, end, cells, len(cells), found)
        for separator, rows in splits.items()
        for _, end, cells in rows
        if (found := headers.by_name(cells, schema, stated))
        and (separator != " " or len(cells) == _usual_width(rows)[0])
    ]
    if headed:
        return max(headed, key=lambda layout: (len(layout.columns), -layout.start))
    # Without one, the table is what most rows look like.
    separator = max(splits, key=lambda s: round(_usual_width(splits[s])[1], 1))
    rows, width = splits[separator], _usual_width(splits[separator])[0]
    if not rows:
        raise FileError("it is empty")
    start, _, cells = next((row for row in rows if len(row[2]) == width), rows[0])
    if not (found := headers.by_position(cells, schema, stated)):
        headers.check_stated(cells, stated)
        needs = " and ".join("/".join(group) for group in schema.needed)
        raise FileError(
            f"cannot tell which columns are the {needs} in: {headers.listed(cells)}."
            f" {schema.remedy}"
        )
    # Rows above the first full one are data too if they start as it does, with a number.
    start = next((above for above, _, row in rows if above < start and row[0].isdecimal()), start)
    return _Layout(separator, start, None, width, found)


def _split(sample: str, separator: str) -> Iterator[tuple[int, int, list[str]]]:
    """The first rows that are not blank: the lines before each and up to its end, and its cells."""
    if separator == "::":
        lines = io.StringIO(sample.replace("::", _UNIT))
        reader = csv.reader(lines, delimiter=_UNIT, quoting=csv.QUOTE_NONE)
    else:
        reader = csv.reader(io.StringIO(sample), delimiter=separator, skipinitialspace=True)
    start = 0
    with suppress(csv.Error):  # with the wrong separator, a cell may outgrow the reader's limit
        for cells in islice(reader, _SAMPLE_ROWS):
            if any(cell.strip() for cell in cells):
                yield start, reader.line_num, cells
            start = reader.line_num


def _usual_width(rows: list[tuple[int, int, list[str]]]) -> tuple[int, float]:
    """The commonest number of cells above one, and the share of rows that have it."""
    widths = Counter(len(cells) for *_, cells in rows if len(cells) > 1)
    width, count = max(widths.items(), key=lambda pair: pair[::-1], default=(1, 0))
    return width, count / max(len(rows), 1)


def _read(text: bytes, layout: _Layout) -> pl.DataFrame:
    if layout.separator == "::":
        return _parse(text.replace(b"::", _UNIT.encode()), _UNIT, layout)
    if layout.separator != " " and f'{layout.separator} "'.encode() not in text[:_SAMPLE_BYTES]:
        with suppress(pl.exceptions.ComputeError):
            return _parse(text, layout.separator, layout)
    return _parse(_requoted(text, layout), layout.separator, layout)


def _parse(text: bytes, separator: str, layout: _Layout) -> pl.DataFrame:
    # One column more than the table has, so that a row that was split too often is noticed.
    wanted = {**layout.columns, "extra": layout.width}
    rows = pl.scan_csv(
        text,
        separator=separator,
        quote_char=None if separator == _UNIT else '"',
        has_header=False,
        skip_lines=layout.start,
        schema={str(column): pl.String for column in range(layout.width + 1)},
        truncate_ragged_lines=True,
        missing_columns="insert",
        extra_columns="ignore",
        row_index_name="row",
        row_index_offset=layout.start + 1,
    )
    cells = {role: pl.col(str(column)).str.strip_chars() for role, column in wanted.items()}
    return rows.select("row", **{r: pl.when(c != "").then(c) for r, c in cells.items()}).collect()


def _requoted(text: bytes, layout: _Layout) -> bytes:
    """Strict CSV, the only kind that Polars takes, from the typed kind: `1, "a, b", 12" pizza`."""
    lines, strict = io.StringIO(text.decode()), io.StringIO()
    strict.writelines(islice(lines, layout.start))
    reader = csv.reader(lines, delimiter=layout.separator, skipinitialspace=True, strict=True)
    writer = csv.writer(strict, delimiter=layout.separator, lineterminator="\n")
    line = layout.start + 1
    try:
        for cells in reader:
            writer.writerow(cells)
            line = layout.start + reader.line_num + 1
    except csv.Error as error:
        raise FileError(
            f'line {line}: a cell opens with " and does not end with it ({error});'
            " close the quote, and double any quote inside it"
        ) from None
    return strict.getvalue().encode()
