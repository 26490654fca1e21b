"""JSON Lines: the ratings topic's own messages, one a line, read by the daemon's decoder."""

import re
from collections.abc import Mapping
from dataclasses import replace

from toprecs_stream.settings import MAX_RATING

from ..messages import Decoder, Message
from ..settings import Settings
from ..stream import Batch
from .reading import FileError, Tally

# Until a file is read its scale is unknown, so any rating that the engine can hold must pass.
ANY_SCALE = (-MAX_RATING, MAX_RATING)


def is_json_lines(text: bytes) -> bool:
    if re.match(rb"\s*\[\s*\{", text):
        raise FileError("a JSON array, not one message a line; convert it with jq -c '.[]'")
    return bool(re.search(rb'(?m)^[ \t]*\{\s*["}]', text[:500]))


def decode_lines(
    text: bytes, saved_at: int, settings: Settings, fields: Mapping[str, str]
) -> tuple[Batch, Tally]:
    """A file's events, and its bad lines. `fields` has the file's own names for ours."""
    paths = {ours: None if theirs == "none" else theirs for ours, theirs in fields.items()}
    paths.pop("quantity", None)
    ratings = replace(settings.ratings, fields=settings.ratings.fields | paths)
    lines = text.rstrip().split(b"\n")
    first = saved_at // 1000 - len(lines)
    messages = (
        Message(line, first + number, offset=number)
        for number, line in enumerate(lines, start=1)
        if line and not line.isspace()
    )
    batch = Decoder(replace(settings, ratings=ratings)).decode(messages)
    skipped = Tally()
    for letter in batch.rejected:
        skipped.add(f"a bad message, {letter.cause}", 1, letter.origin.offset, letter.detail)
    return batch, skipped
