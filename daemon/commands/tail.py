"""`toprecs tail`."""

import json
from collections.abc import Iterable
from itertools import islice
from typing import Annotated, Any

import typer

from ..errors import printable
from .feed_option import FeedName, topic_of
from .options import Config, Overrides


def tail(
    users: Annotated[
        list[str] | None, typer.Option("--user", help="Only this user's lists. Repeatable.")
    ] = None,
    from_start: Annotated[
        bool, typer.Option("--from-start", help="Begin with the records already on the topic.")
    ] = False,
    latest: Annotated[
        bool, typer.Option("--latest", help="Print each user's present list, and exit.")
    ] = False,
    limit: Annotated[
        int | None, typer.Option("--limit", "-n", min=1, help="Exit after so many records.")
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print records as JSON Lines.")] = False,
    feed: FeedName = "recommendations",
    config: Config = None,
    overrides: Overrides = None,
) -> None:
    """Watch the lists as they are published."""
    from .. import logs
    from ..kafka import Cluster
    from ..settings import load_settings
    from .terminal import say

    settings = load_settings(config, overrides)
    logs.configure(settings.log)
    topic = topic_of(feed, settings)
    with Cluster(settings.kafka) as cluster:
        records = cluster.read(topic, follow=not latest, from_start=latest or from_start)
        keyed = (((r.key or b"").decode(errors="replace"), r.value) for r in records)
        wanted: Iterable[tuple[str, bytes | None]] = (
            r for r in keyed if not users or r[0] in users
        )
        if latest:
            wanted = sorted((key, value) for key, value in dict(wanted).items() if value)
        else:
            say(f"Watching {topic}. Ctrl-C stops.")
        subject = "item" if feed == "similar_items" else "user"
        for key, value in islice(wanted, limit):
            try:
                record = json.loads(value) if value else {subject: key, "items": None}
                line = json.dumps(record) if as_json else _describe(key, record)
            except (ValueError, LookupError, TypeError, RecursionError):
                say(f"The record of {key} is not a list: {value!r:.80}")
            else:
                typer.echo(line)


def _describe(key: str, record: dict[str, Any]) -> str:
    if record["items"] is None:
        return printable(f"{key}: deleted")
    entries = (
        f"{e['item']} ({'popular' if e.get('reason') == 'popular' else format(e['score'], '.3g')})"
        for e in record["items"]
    )
    return printable(f"{key}: {', '.join(entries) or 'nothing to recommend'}")
