"""The options of every command that reads a ratings file, and what it says of the file."""

import inspect
from collections.abc import Callable
from dataclasses import replace
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from ..errors import ToprecsError

if TYPE_CHECKING:
    from ..files import RatingsFile, ReadOptions, Tally
    from ..settings import Settings
    from ..stream import SetItem

FILE_HELP = "Ratings: a delimited table or JSON Lines, gzipped or not."
Items = Annotated[
    list[Path] | None,
    typer.Option("--items", metavar="FILE", help="Titles, categories, availability. Repeatable."),
]


def _column(role: str, holds: str) -> Any:
    text = f"The column with {holds}."
    return Annotated[str | None, typer.Option(f"--{role}-column", metavar="NAME", help=text)]


_OPTIONS = {
    "user": _column("user", "users: a header, or a number from 1"),
    "item": _column("item", "items"),
    "rating": _column("rating", "ratings, or `none` to ignore them"),
    "timestamp": _column("timestamp", "times, or `none` for row order"),
    "quantity": _column("quantity", "quantities; a row with 0 or less is a return"),
    "event": _column("event", "kinds of event, such as view or purchase"),
    "date_order": Annotated[
        Literal["dmy", "mdy", "ymd"] | None, typer.Option(help="For dates such as 01/02/2024.")
    ],
    "encoding": Annotated[str | None, typer.Option(help="The files' encoding, if not UTF-8.")],
}


def with_read_options(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command the options of `ReadOptions` in place of its parameter `reading`."""

    @wraps(command)
    def wrapper(**arguments: Any) -> None:
        from ..files import ReadOptions

        given = {name: value for name in _OPTIONS if (value := arguments.pop(name)) is not None}
        command(**arguments, reading=ReadOptions(**given))

    own = [p for p in inspect.signature(command).parameters.values() if p.name != "reading"]
    added = [
        inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=kind)
        for name, kind in _OPTIONS.items()
    ]
    wrapper.__signature__ = inspect.Signature([*own, *added])  # type: ignore[attr-defined]
    wrapper.__annotations__ = {p.name: p.annotation for p in (*own, *added)}
    return wrapper


def load_ratings(
    path: Path, reading: "ReadOptions", settings: "Settings"
) -> "tuple[RatingsFile, Settings]":
    """Read a file to build a model from. The settings get its scale, unless they state one."""
    from .terminal import say

    file = read_and_report(path, reading, settings)
    if file.scale and "ratings.scale" not in settings.given:
        low, high = file.scale
        try:
            settings = replace(settings, model=replace(settings.model, scale=file.scale))
        except ValueError as error:
            raise ToprecsError(f"on the scale of {path}, {error}; set ratings.scale") from None
        say(f"  scale: {low:g} to {high:g}, the file's own; ratings.scale sets another")
    return file, settings


def read_on_the_scale(path: Path, reading: "ReadOptions", settings: "Settings") -> "RatingsFile":
    """The daemon cannot take its scale from the file, so a misfit must stop all of it."""
    any_scale = replace(settings, given=settings.given - {"ratings.scale"})
    ratings = read_and_report(path, reading, any_scale)
    low, high = settings.model.scale
    least, most = ratings.range or (low, high)
    if least < low or most > high:
        raise ToprecsError(
            f"{path} has ratings from {least:g} to {most:g}, off the scale {low:g} to {high:g}, so "
            f"none of it was used; give this command and the daemon "
            f"--set 'ratings.scale=[{min(least, low):g}, {max(most, high):g}]'"
        )
    return ratings


def read_and_report(path: Path, reading: "ReadOptions", settings: "Settings") -> "RatingsFile":
    """Read a ratings file and say how it was understood, so that a wrong guess shows."""
    import numpy as np

    from ..files import read_ratings
    from .terminal import busy, say

    with busy(f"Reading {path}"):
        file = read_ratings(path, reading, settings)
    others = f" and {len(file.edits):,} other events" if file.edits else ""
    say(f"Read {len(file):,} ratings{others} from {path}")
    if file.names:
        say("  columns: " + ", ".join(f"{role} = {name}" for role, name in file.names.items()))
    if not file.timed:
        say("  times: none, so later rows count as later")
    elif len(file):
        first, last = (t.astype("M8[D]") for t in (file.timestamps.min(), file.timestamps.max()))
        say(f"  times: {first} to {last}")
    plain = np.isnan(file.ratings)
    if file.events is not None:
        plain &= ~file.events.astype(bool)
    if plain.any():
        say(f"  no rating: {plain.sum():,}, which count as the top of the scale")
    _report_skipped(file.skipped)
    return file


def load_catalogue(
    paths: list[Path] | None, reading: "ReadOptions", ratings: "RatingsFile | None"
) -> "list[SetItem]":
    """Read the files of `--items`.

    Beside ratings, they are stamped with the earliest rating's time. The present would move the
    model's clock, and so age a history of ratings out of the trend and the window.
    """
    from ..files import read_catalogue
    from .terminal import say

    timestamp = ratings.timestamps.min() if ratings else None
    catalogue = read_catalogue(paths or (), reading.encoding, timestamp)
    for path, skipped in catalogue.skipped.items():
        say(f"Read the catalogue {path}")
        _report_skipped(skipped)
    if ratings and catalogue.items and {e.item for e in catalogue.items}.isdisjoint(ratings.items):
        ids = f"{catalogue.items[0].item:.40} there, {ratings.items[0]:.40} in the ratings"
        say(f"  none of its ids is a rated item's ({ids})")
    return catalogue.items


def _report_skipped(skipped: "Tally") -> None:
    from .terminal import say

    for line in skipped.lines():
        say(f"  skipped: {line}")
