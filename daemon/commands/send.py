"""`toprecs send`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from ..errors import ToprecsError
from .file_options import FILE_HELP, Items, load_catalogue, read_on_the_scale, with_read_options
from .options import Config, Overrides

if TYPE_CHECKING:
    from ..files import ReadOptions
    from ..playback import Playback
    from ..settings import Settings


@with_read_options
def send(
    file: Annotated[Path | None, typer.Argument(help=FILE_HELP)] = None,
    items: Items = None,
    rate: Annotated[
        float | None, typer.Option(min=0.001, help="Events a second, in time order.")
    ] = None,
    config: Config = None,
    overrides: Overrides = None,
    *,
    reading: "ReadOptions",
) -> None:
    """Put a file of ratings, a catalogue, or both, on the ratings topic."""
    from ..files import RatingsFile
    from ..playback import Playback
    from ..settings import load_settings

    settings = load_settings(config, overrides)
    if not (file or items):
        raise ToprecsError("nothing to send; name a file of ratings, or a catalogue with --items")
    ratings = read_on_the_scale(file, reading, settings) if file else RatingsFile.empty()
    catalogue = load_catalogue(items, reading, ratings)
    source = Playback(ratings, catalogue, rate=rate)
    _publish(source, source.total + len(catalogue), settings)


def _publish(source: "Playback", total: int, settings: "Settings") -> None:
    from .. import logs
    from ..encoding import encode
    from ..kafka import Cluster, Writer
    from ..kafka.topics import require_uncompacted
    from .terminal import progress_bars, say

    logs.configure(settings.log)
    topic, sent = settings.kafka.topics.ratings, 0
    with Cluster(settings.kafka) as cluster:
        if cluster.create_topic(topic, {"cleanup.policy": "delete"}):
            say(f"Created the topic {topic}")
        elif cluster.config(topic):  # a producer may have no right to read it
            require_uncompacted(cluster, topic)
        with Writer(cluster, [topic]) as writer, progress_bars() as bars:
            bar = bars.add_task("Sending", total=total)
            while not source.finished:
                for key, value in encode(source.poll(0.1), settings.ratings.fields):
                    writer.send(topic, key, value)
                    if (sent := sent + 1) % 1000 == 0:
                        bars.update(bar, completed=sent)
                writer.confirmed()
                bars.update(bar, completed=sent)
    say(f"Sent {sent:,} events to {topic}")
