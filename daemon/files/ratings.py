"""A ratings file, as columns."""

import time
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from toprecs_stream.inputs import MICROS

from ..settings import Settings
from ..stream import Edit, Ratings
from . import cells, times
from .headers import RATINGS
from .lines import ANY_SCALE, decode_lines, is_json_lines
from .reading import FileError, ReadOptions, Tally, read_text, saved_at
from .table import Table


@dataclass
class RatingsFile:
    """Valid ratings in file order. Ids and kinds are arrays of str; NaN is no rating."""

    users: NDArray[Any]
    items: NDArray[Any]
    ratings: NDArray[np.float64]
    timestamps: NDArray[np.datetime64]
    events: NDArray[Any] | None = None
    #: False if the file has no times, so that its rows were stamped in order.
    timed: bool = True
    #: The deletions and catalogue changes in a JSON Lines file.
    edits: list[Edit] = field(default_factory=list)
    skipped: Tally = field(default_factory=Tally)
    #: What a table calls the column of each role.
    names: dict[str, str] = field(default_factory=dict)

    @classmethod
    def empty(cls) -> Self:
        return cls(np.empty(0, object), np.empty(0, object), np.empty(0), np.empty(0, "M8[us]"))

    def __len__(self) -> int:
        return len(self.users)

    def columns(self, rows: slice | NDArray[np.intp] = slice(None)) -> Ratings:
        """The arguments of `Recommender.rate_many`."""
        events = None if self.events is None else self.events[rows]
        return Ratings(
            self.users[rows], self.items[rows], self.ratings[rows], self.timestamps[rows], events
        )

    @property
    def range(self) -> tuple[float, float] | None:
        """The least and the greatest rating, if any is stated."""
        stated = self.ratings[~np.isnan(self.ratings)]
        return (float(stated.min()), float(stated.max())) if len(stated) else None

    @property
    def scale(self) -> tuple[float, float] | None:
        """`range` as a scale. Where all ratings are one value, that is the top."""
        if (ends := self.range) is None or round(ends[0], 2) < round(ends[1], 2):
            return ends
        return (0.0 if ends[0] >= 0.01 else ends[0] - 1, ends[1])


def read_ratings(
    path: Path | str, options: ReadOptions | None = None, settings: Settings | None = None
) -> RatingsFile:
    """Read a delimited table or JSON Lines.

    `settings` has the kinds of event, the field names of messages and, only if it was stated, the
    scale. Rows that do not fit are counted in `skipped`; a file with no other rows is refused.
    """
    path, options, settings = Path(path), options or ReadOptions(), settings or Settings()
    if "ratings.scale" not in settings.given:
        settings = replace(settings, model=replace(settings.model, scale=ANY_SCALE))
    stated = {r: name for r, name in asdict(options).items() if name and r in RATINGS.names}
    text = read_text(path, options.encoding)
    try:
        if is_json_lines(text):
            found = _from_lines(text, saved_at(path), settings, stated)
        else:
            table = Table(text, RATINGS, stated)
            del text
            _clean(table, options, settings)
            found = _from_table(table, saved_at(path))
        if not len(found) and not found.edits:
            causes = "; ".join(found.skipped.lines()) or "nothing under the header"
            raise FileError(f"no usable rows: {causes}. See --help for the options to name columns")
    except FileError as error:
        raise FileError(f"{path}: {error}") from None
    return found


def _from_lines(text: bytes, saved: int, settings: Settings, stated: dict[str, str]) -> RatingsFile:
    batch, skipped = decode_lines(text, saved, settings, stated)
    users, items, ratings, timestamps, events = batch.ratings
    return RatingsFile(
        np.array(users, object),
        np.array(items, object),
        np.asarray(() if ratings is None else ratings, np.float64),
        np.asarray(() if timestamps is None else timestamps, "datetime64[us]"),
        None if events is None else np.array(events, object),
        edits=batch.edits,
        skipped=skipped,
    )


def _clean(table: Table, options: ReadOptions, settings: Settings) -> None:
    """Parse each column, and skip the rows that the daemon would refuse as messages."""
    cells.clean_ids(table, "user")
    cells.clean_ids(table, "item")
    if "quantity" in table:
        quantities = cells.numbers(table.frame["quantity"])
        table.convert("quantity", quantities, "a quantity that is not a number")
        table.skip("a quantity of 0 or less, as on a return", pl.col("quantity") <= 0)
    if "rating" in table:
        cells.clean_ratings(table)
        low, high = settings.model.scale
        off = ~pl.col("rating").is_between(low, high)
        table.skip(f"a rating off the scale {low:g} to {high:g}", off, "rating")
    if "event" in table:
        kinds = {kind.lower(): kind for kind in settings.model.event_ratings}
        exact = pl.col("event").is_in(list(settings.model.event_ratings))
        folded = pl.col("event").str.to_lowercase().replace_strict(kinds, default=None)
        known = table.frame.select(pl.when(exact).then("event").otherwise(folded)).to_series()
        table.convert("event", known, "a kind of event that is not in ratings.events")
    if "timestamp" in table:
        _clean_times(table, options)


def _clean_times(table: Table, options: ReadOptions) -> None:
    stamp = pl.col("timestamp")
    table.skip("no timestamp", stamp.is_null())
    if "clock" in table:
        adds = pl.col("clock").str.contains(r"^\d\d?:\d\d") & ~stamp.str.contains(":")
        joined = pl.when(adds).then(stamp + " " + pl.col("clock")).otherwise(stamp)
        table.frame = table.frame.with_columns(timestamp=joined)
    table.frame = table.frame.with_columns(written=stamp)
    micros = times.to_micros(table.frame["timestamp"], options.date_order)
    table.convert("timestamp", micros, "a timestamp that is neither a date nor an epoch time")
    tomorrow = int(time.time() + 86_400) * MICROS
    table.skip("a timestamp more than a day in the future", stamp > tomorrow, "written")


def _from_table(table: Table, saved: int) -> RatingsFile:
    frame, count = table.frame, len(table.frame)
    timed = "timestamp" in table
    micros = frame["timestamp"].to_numpy() if timed else np.arange(1 - count, 1) + saved
    return RatingsFile(
        _shared_strings(frame["user"]),
        _shared_strings(frame["item"]),
        frame["rating"].to_numpy() if "rating" in table else np.full(count, np.nan),
        micros.view("datetime64[us]"),
        _shared_strings(frame["event"]) if "event" in table else None,
        timed=timed,
        skipped=table.skipped,
        names=table.names,
    )


def _shared_strings(texts: pl.Series) -> NDArray[Any]:
    """One Python string for each distinct value, not for each row: quicker, and far smaller."""
    if texts.str.contains(r"^(?:0|[1-9][0-9]{0,6})$").sum() == len(texts):
        # Small whole numbers, the usual ids of large files, need no hashing.
        numbers = texts.cast(pl.Int32).to_numpy()
        present = np.flatnonzero(np.bincount(numbers))
        strings = np.empty(numbers.max(initial=0) + 1, object)
        strings[present] = list(map(str, present.tolist()))
        return strings[numbers]
    distinct = texts.drop_nulls().unique()
    codes = texts.cast(pl.Enum(distinct)).to_physical().cast(pl.UInt32).fill_null(len(distinct))
    return np.array([*distinct.to_list(), None], object)[codes.to_numpy()]
