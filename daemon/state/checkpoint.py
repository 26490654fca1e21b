"""One checkpoint file. docs/checkpoints.md describes the format."""

import hashlib
import math
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Annotated, Any, BinaryIO, NamedTuple

import msgspec
import numpy as np
from numpy.typing import NDArray

from ..errors import ToprecsError

VERSION = 1
_FIRST_LINE = re.compile(rb"toprecs checkpoint (\d{1,9})\n")
_DIGEST_BYTES = hashlib.sha256().digest_size
_CHUNK = 1 << 20
_MAX_HEADER_BYTES = 16 << 20


class TopicPosition(msgspec.Struct):
    id: str
    #: By partition, the next offset to read.
    offsets: list[Annotated[int, msgspec.Meta(ge=0, le=(1 << 63) - 1)]]


class Position(msgspec.Struct):
    cluster: str
    topics: dict[str, TopicPosition]


class ArrayInfo(msgspec.Struct):
    name: str
    #: As NumPy spells it, such as "<i8". Only numbers, booleans and times are allowed.
    dtype: Annotated[str, msgspec.Meta(pattern=r"^[<>|](b1|[iu][1248]|f[48]|M8\[us\])$")]
    shape: Annotated[list[Annotated[int, msgspec.Meta(ge=0)]], msgspec.Meta(max_length=2)]


class Header(msgspec.Struct):
    #: Epoch seconds.
    written_at: Annotated[float, msgspec.Meta(ge=0, le=1e11)]
    #: None until the daemon has run on this state.
    position: Position | None
    #: The model's settings and size then. Statistics are rebuilt, so settings may change.
    settings: dict[str, Any]
    size: dict[str, int]
    arrays: list[ArrayInfo] = []


class Checkpoint(NamedTuple):
    header: Header
    arrays: Mapping[str, NDArray[Any]]


class Corrupt(ToprecsError):
    def __init__(self, path: Path, cause: object) -> None:
        super().__init__(f"checkpoint {path} is damaged: {cause!s:.200}")


def write(file: BinaryIO, checkpoint: Checkpoint) -> None:
    arrays = checkpoint.arrays
    listed = [ArrayInfo(name, a.dtype.str, list(a.shape)) for name, a in arrays.items()]
    header = msgspec.structs.replace(checkpoint.header, arrays=listed)
    text = msgspec.json.encode(header, enc_hook=dict)
    msgspec.json.decode(text, type=Header)  # never write what could not be read back
    digest = hashlib.sha256()
    contents: Iterable[Any] = (np.ravel(array).view(np.uint8).data for array in arrays.values())
    for part in (b"toprecs checkpoint %d\n%b\n" % (VERSION, text), *contents):
        digest.update(part)
        file.write(part)
    file.write(digest.digest())


def read(path: Path) -> Checkpoint:
    """Raises `Corrupt`, or another `ToprecsError` for a sound file of a newer version."""
    with path.open("rb") as file:
        end = _verify(file, path)
        file.seek(0)
        if not (first := _FIRST_LINE.fullmatch(file.readline(40))):
            raise Corrupt(path, "it is not a checkpoint")
        if (version := int(first[1])) != VERSION:
            raise ToprecsError(
                f"checkpoint {path} has format version {version}, and this release reads "
                f"{VERSION}; run the release that wrote it, or restore an older backup"
            )
        try:
            header = msgspec.json.decode(file.readline(_MAX_HEADER_BYTES), type=Header)
            sizes = (math.prod(a.shape) * np.dtype(a.dtype).itemsize for a in header.arrays)
            if file.tell() + sum(sizes) != end:
                raise ValueError("its arrays are not the size that its header states")
            arrays = {
                a.name: np.fromfile(file, a.dtype, math.prod(a.shape)).reshape(a.shape)
                for a in header.arrays
            }
        except (ValueError, TypeError, RecursionError) as error:
            raise Corrupt(path, error) from None
    return Checkpoint(header, arrays)


def _verify(file: BinaryIO, path: Path) -> int:
    """Check the trailing checksum before anything is believed, and return where it starts."""
    left = end = path.stat().st_size - _DIGEST_BYTES
    digest = hashlib.sha256()
    while left > 0 and (chunk := file.read(min(left, _CHUNK))):
        digest.update(chunk)
        left -= len(chunk)
    if file.read(_DIGEST_BYTES) != digest.digest():
        raise Corrupt(path, "its checksum does not match, so it is cut short or altered")
    return end
