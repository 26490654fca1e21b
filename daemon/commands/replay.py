"""`toprecs replay`."""

import sys
from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from ..errors import ToprecsError
from .feed_option import FeedName, topic_of
from .file_options import FILE_HELP, Items, load_catalogue, load_ratings, with_read_options
from .options import Config, Overrides

if TYPE_CHECKING:
    from ..files import ReadOptions
    from ..playback import Playback
    from ..settings import Settings


@with_read_options
def replay(
    file: Annotated[Path, typer.Argument(help=FILE_HELP)],
    out: Annotated[
        Path | None, typer.Option("--out", "-o", help="Write here, not to standard output.")
    ] = None,
    items: Items = None,
    feed: FeedName = "recommendations",
    config: Config = None,
    overrides: Overrides = None,
    *,
    reading: "ReadOptions",
) -> None:
    """Run the daemon's loop over a file, with no broker, and write each user's final list."""
    from ..playback import Playback
    from ..settings import load_settings
    from .terminal import say

    settings = load_settings(config, overrides)
    topic_of(feed, settings)
    ratings, settings = load_ratings(file, reading, settings)
    source = Playback(ratings, load_catalogue(items, reading, ratings))
    if out:
        if out.is_file() and any(map(out.samefile, [file, *(items or ())])):
            raise ToprecsError(f"--out {out} is one of the input files; choose another name")
        if not out.is_fifo():
            out.open("ab").close()  # fail before the work, yet keep an earlier result until after

    records = _final_records(source, feed, settings)
    with out.open("wb") if out else nullcontext(sys.stdout.buffer) as lines:
        lines.writelines(records[key] + b"\n" for key in sorted(records))
        lines.flush()
    say(f"Wrote {len(records):,} lists" + (f" to {out}" if out else ""))


def _final_records(source: "Playback", feed: str, settings: "Settings") -> dict[str, bytes]:
    from dataclasses import replace

    from .. import logs
    from ..loop import Loop
    from ..playback import LatestRecords
    from .terminal import progress_bars
    from .watching import ready_model, run_watched

    logs.configure(replace(settings.log, level="warning", format="text"))
    sink = LatestRecords(feed)
    loop = Loop(ready_model(settings), source, sink, settings)
    with progress_bars() as bars:
        events, lists = (
            bars.add_task("Events", total=source.total),
            bars.add_task("Lists", total=None),
        )

        def show() -> None:
            size = loop.status().size
            bars.update(events, completed=source.played)
            total = size and (size.items if feed == "similar_items" else size.users)
            bars.update(lists, completed=len(sink.records), total=total)

        run_watched(loop, show)
    return sink.records
