"""What both readers share: their options, a file's text, and the account of rows left out."""

import gzip
import io
import time
import zlib
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from ..errors import ToprecsError

DateOrder = Literal["dmy", "mdy", "ymd"]

MAX_TEXT_BYTES = 4 << 30
_YEAR_2000 = 946_684_800


class FileError(ToprecsError):
    """A file that cannot be read, or that could be read in more than one way."""


@dataclass(frozen=True)
class ReadOptions:
    """What a file does not say for itself. A column is a name, a number from 1, or "none"."""

    user: str | None = None
    item: str | None = None
    rating: str | None = None
    timestamp: str | None = None
    quantity: str | None = None
    event: str | None = None
    date_order: DateOrder | None = None
    encoding: str = "utf-8"


@dataclass
class Tally:
    """Rows counted by cause, with the first of each as its example."""

    counts: dict[str, int] = field(default_factory=dict)
    examples: dict[str, str] = field(default_factory=dict)

    def add(self, cause: str, count: int, row: int, value: str | None = None) -> None:
        self.counts[cause] = self.counts.get(cause, 0) + count
        self.examples.setdefault(cause, f"row {row}: {value:.120}" if value else f"row {row}")

    @property
    def total(self) -> int:
        return sum(self.counts.values())

    def lines(self) -> list[str]:
        return [
            f"{count:,} with {cause} (first at {self.examples[cause]})"
            for cause, count in self.counts.items()
        ]


def read_text(path: Path, encoding: str) -> bytes:
    """A file as UTF-8, with "\\n" for line ends and no byte-order mark."""
    opener = gzip.open if path.suffix.lower() == ".gz" else open
    text = io.BytesIO()
    try:
        with opener(path, "rt", encoding=encoding) as file:
            text.write(file.read(1).lstrip("\ufeff").encode())
            while piece := file.read(1 << 22):
                if "\0" in piece:
                    raise UnicodeError("it holds NUL bytes")
                text.write(piece.encode())
                if text.tell() > MAX_TEXT_BYTES:
                    raise FileError(f"{path}: more than {MAX_TEXT_BYTES >> 30} GiB; split it")
    except UnicodeError as error:
        raise FileError(
            f"{path}: not {encoding} text ({getattr(error, 'reason', error)}). Save it as UTF-8"
            " CSV, or name its encoding, such as --encoding cp1252 or --encoding utf-16"
        ) from None
    except LookupError:
        raise FileError(f"--encoding {encoding}: no such encoding; try cp1252 or utf-16") from None
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise FileError(f"{path}: not a whole gzip file ({error}); fetch it again") from None
    return text.getvalue()


def saved_at(path: Path) -> int:
    """When a file was last written, in epoch microseconds: the time of rows that state none.

    Every command gets the same answer, so sending a file twice changes nothing, and cannot bring
    back what was deleted in between. Some archives zero this time; the present then stands in.
    """
    written, now = path.stat().st_mtime_ns, time.time_ns()
    return (written if _YEAR_2000 * 10**9 < written < now else now) // 1000
