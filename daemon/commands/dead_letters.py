"""`toprecs dead-letters`."""

import json
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Annotated

import typer

from ..errors import printable
from .options import Config, Overrides

if TYPE_CHECKING:
    from ..kafka import Cluster
    from ..settings import Settings
    from ..stream import DeadLetter


def dead_letters(
    cause: Annotated[str | None, typer.Option(help="Only letters with this cause.")] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print each letter as a line.")] = False,
    resend: Annotated[
        bool, typer.Option("--resend", help="Send back the ones that today's settings accept.")
    ] = False,
    config: Config = None,
    overrides: Overrides = None,
) -> None:
    """Summarise the bad messages, or send them again once their cause is mended."""
    from ..kafka import Cluster
    from ..settings import load_settings

    if as_json and resend:
        raise typer.BadParameter("choose either --json or --resend")
    settings = load_settings(config, overrides)
    with Cluster(settings.kafka) as cluster:
        letters = (letter for letter in _read(cluster) if cause in (None, letter.cause))
        if resend:
            _resend(cluster, settings, letters)
        elif as_json:
            _list(letters)
        else:
            _summarise(letters)


def _read(cluster: "Cluster") -> Iterator["DeadLetter"]:
    """Each letter once, though a crash may have written it twice."""
    from ..kafka.dead_letters import from_record

    seen = set()
    for letter in map(from_record, cluster.read(cluster.settings.topics.dead_letters)):
        if letter and (letter.origin, letter.time_ms) not in seen:
            seen.add((letter.origin, letter.time_ms))
            yield letter


def _list(letters: Iterable["DeadLetter"]) -> None:
    for letter in letters:
        line = {
            "origin": str(letter.origin),
            "time": letter.time_ms,
            "cause": letter.cause,
            "detail": letter.detail,
            "value": None if letter.value is None else letter.value.decode(errors="replace"),
        }
        typer.echo(json.dumps(line))


def _summarise(letters: Iterable["DeadLetter"]) -> None:
    counts: Counter[str] = Counter()
    latest: dict[str, DeadLetter] = {}
    for letter in letters:
        counts[letter.cause] += 1
        if letter.time_ms >= latest.get(letter.cause, letter).time_ms:
            latest[letter.cause] = letter
    typer.echo(f"{counts.total():,} dead letters")
    for cause, count in counts.most_common():
        letter = latest[cause]
        line = f"{count:>10,}  {cause:<17} latest at {letter.origin}: {letter.detail}"
        typer.echo(printable(line))


def _resend(cluster: "Cluster", settings: "Settings", letters: Iterable["DeadLetter"]) -> None:
    from ..kafka import Writer
    from ..kafka.dead_letters import resend
    from ..messages import Decoder, Message

    decoder, inputs = Decoder(settings), settings.kafka.input_topics
    sent = left = 0
    with Writer(cluster) as writer:
        for letter in letters:
            message = Message(letter.value, letter.time_ms, letter.origin.topic)
            if message.topic in inputs and not decoder.decode([message]).rejected:
                resend(writer, letter)
                sent += 1
            else:
                left += 1
    typer.echo(f"Resent {sent:,}; left {left:,} that these settings would still refuse")
