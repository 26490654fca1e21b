"""Choosing which lists `replay` writes and `tail` shows."""

from typing import TYPE_CHECKING, Annotated

import typer

from ..errors import ToprecsError

if TYPE_CHECKING:
    from ..settings import Settings

FeedName = Annotated[
    str,
    typer.Option("--feed", metavar="NAME", help="Or similar_items, or the name of a named list."),
]


def topic_of(feed: str, settings: "Settings") -> str:
    if feed not in settings.feeds:
        raise ToprecsError(f"--feed {feed}: these settings have only {', '.join(settings.feeds)}")
    return settings.feeds[feed]
