"""Which column holds what: by the user's word, by a usual name, or by position."""

import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from .reading import FileError


class Schema(NamedTuple):
    """A kind of table. Roles are "user", "item" and so on."""

    #: Each role's usual column names, folded, the likeliest first.
    names: Mapping[str, Sequence[str]]
    #: The roles of a headerless table's columns, in order.
    positions: Sequence[str]
    #: A header has at least one role from each of these groups.
    needed: Sequence[Sequence[str]]
    remedy: str


def _words(text: str) -> list[str]:
    return text.split()


def _ids(nouns: str) -> list[str]:
    return [
        noun + suffix for suffix in ("id", "code", "no", "number", "") for noun in nouns.split()
    ]


_DATE_OR_EPOCH = re.compile(r"^\s*\d{8}|\d[-/.]\d+[-/.]\d|\d:\d\d")
_USERS = _ids("user customer cust visitor member reviewer client account shopper buyer person")
_ITEMS = _ids("item movie product place stock article book film track song business restaurant")
_ITEMS += ["iid", "sku", "asin", "parentasin", "isbn"]
_TITLES = "title name itemname productname producttitle movietitle booktitle description"

RATINGS = Schema(
    names={
        "user": [*_USERS, "uid", "username", "sessionid"],
        "item": [*_ITEMS, "title", "movietitle", "itemname", "productname"],
        "rating": _words(
            "rating ratings stars starrating score overall rate overallrating userrating bookrating"
            " movierating ratingvalue reviewscore"
        ),
        "timestamp": _words(
            "timestamp ts datetime date time eventtime eventdate eventtimestamp unixtime createdat"
            " ratedat ratingdate reviewdate unixreviewtime invoicedate orderdate purchasedate"
            " transactiondate updatedat"
        ),
        "clock": ["time"],  # the time of day, where the date has a column of its own
        "quantity": ["quantity", "qty", "units"],
        "event": ["event", "eventtype", "eventname", "action", "interactiontype", "behavior"],
    },
    positions=("user", "item", "rating", "timestamp"),
    needed=(("user",), ("item",)),
    remedy="Name them with --user-column and --item-column, by header or by number from 1",
)
CATALOGUE = Schema(
    names={
        "item": [*_ITEMS, "id"],
        "title": _TITLES.split(),
        "categories": _words("categories category genres genre cuisines cuisine rcuisine tags tag"),
        "available": ["available", "isavailable", "availability", "instock"],
    },
    positions=("item", "title", "categories"),
    needed=(("item",), ("title", "categories", "available")),
    remedy="Head its columns item, and any of title, categories and available",
)


def fold(name: str) -> str:
    """A header without case, spacing or punctuation, and without a note such as "(1-5)"."""
    return re.sub(r"[\W_]+", "", re.sub(r"(?<=\w)\s*[(\[:].*", "", name, flags=re.S)).casefold()


def by_name(row: Sequence[str], schema: Schema, stated: Mapping[str, str]) -> dict[str, int]:
    """The column of each role if `row` is a header, else nothing. The user's word comes first."""
    folded = [fold(name) for name in row]
    found = {role: c for role, name in stated.items() if (c := _find(name, row)) is not None}
    for role, names in schema.names.items():
        usual = (folded.index(name) for name in names if name in folded and role not in stated)
        if (column := next((c for c in usual if c not in found.values()), None)) is not None:
            found[role] = column
    # Any row has a column of a given number, so one name at least must have been recognised.
    named = any(
        folded[column] in schema.names[role] or not stated[role].isdecimal()
        for role, column in found.items()
    )
    return found if named and _suffices(found, schema) else {}


def by_position(row: Sequence[str], schema: Schema, stated: Mapping[str, str]) -> dict[str, int]:
    """The column of each role in a table with no header that starts with `row`, else nothing."""
    numbered = {role: int(name) - 1 for role, name in stated.items() if name.isdecimal()}
    if _suffices(numbered, schema):
        return numbered
    roles = list(schema.positions)
    if len(row) > len(roles) or not _is_data(row):
        return {}
    if len(row) == 3 and roles[2] == "rating" and _DATE_OR_EPOCH.search(row[2]):
        roles.remove("rating")
    usual = {role: column for column, role in enumerate(roles[: len(row)]) if role not in stated}
    found = {role: c for role, c in usual.items() if c not in numbered.values()} | numbered
    return found if _suffices(found, schema) else {}


def check_stated(header: Sequence[str], stated: Mapping[str, str]) -> None:
    for role, name in stated.items():
        if name != "none" and _find(name, header) is None:
            raise FileError(f"--{role}-column {name}: no such column in: {listed(header)}")


def check_distinct(header: Sequence[str], guessed: Sequence[int]) -> None:
    folded = [fold(name) for name in header]
    for column in guessed:
        if folded.count(folded[column]) > 1:
            raise FileError(
                f"more than one column is named {header[column]:.40}; rename or remove the others"
            )


def listed(cells: Sequence[str]) -> str:
    return f"{', '.join(cells):.300}"


def _find(name: str, header: Sequence[str]) -> int | None:
    if name.isdecimal():
        return int(name) - 1 if 0 < int(name) <= len(header) else None
    for same in (str.strip, fold) if name != "none" else ():
        if same(name) in (spelled := [same(cell) for cell in header]):
            return spelled.index(same(name))
    return None


def _suffices(found: Mapping[str, int], schema: Schema) -> bool:
    return all(any(role in found for role in group) for group in schema.needed)


def _is_data(row: Sequence[str]) -> bool:
    """Column names are words, so a row with a number in it, or digits in both ids, is data."""
    return any(re.fullmatch(r"[-+]?\d[\d\s.,:/+TZ-]*", cell.strip()) for cell in row) or all(
        re.search(r"\d", cell) for cell in row[:2]
    )
