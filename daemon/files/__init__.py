"""Ratings files and catalogues, as people save them. docs/files.md is the reference."""

from .catalogue import Catalogue, read_catalogue
from .ratings import RatingsFile, read_ratings
from .reading import DateOrder, FileError, ReadOptions, Tally

__all__ = [
    "Catalogue",
    "DateOrder",
    "FileError",
    "RatingsFile",
    "ReadOptions",
    "Tally",
    "read_catalogue",
    "read_ratings",
]
