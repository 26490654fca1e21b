"""Ids and numbers from the text of cells. A cell that cannot be read gives null."""

import polars as pl

from toprecs_stream.inputs import MAX_ID_LENGTH

from .reading import FileError
from .table import Table

# What R, SQL and spreadsheets write for "no value". In an id column these are ids like any other.
_NOTHING = ["na", "n/a", "#n/a", "null", "none", "\\n", "-"]


def clean_ids(table: Table, role: str) -> None:
    """Skip the rows that lack a usable id in this role."""
    ids = pl.col(role)
    table.skip(f"no {role}", ids.is_null())
    too_long = f"more than {MAX_ID_LENGTH} characters in the {role} id"
    table.skip(too_long, ids.str.len_chars() > MAX_ID_LENGTH, role)
    rounded = ids.str.contains(r"^\d[.,]\d+E\+\d\d$")
    table.skip(f"the {role} id rounded by a spreadsheet (format it as text)", rounded, role)
    # A data frame writes whole numbers as 17850.0 once their column has had a gap.
    if table.frame.select(ids.str.ends_with(".0").all()).item():
        table.frame = table.frame.with_columns(ids.str.replace(r"^(\d+)\.0$", "$1"))


def numbers(texts: pl.Series) -> pl.Series:
    """Numbers with either decimal mark. Digit groups are taken where they cannot be decimals."""
    values = texts.cast(pl.Float64, strict=False)
    if values.null_count() > texts.null_count():
        tidy = texts.str.normalize("NFKC").str.replace_all(r"[\s'’]", "").str.replace("−", "-")
        tidy = tidy.str.replace(r"^\((.*)\)$|^(.*\d)-$", "-$1$2")  # as accountants write -3
        point = tidy.str.contains(r"^[-+]?\d{1,3}((,\d{3}){2,}(\.\d+)?|,\d{3}\.\d+)$")
        comma = tidy.str.contains(r"^[-+]?\d{1,3}((\.\d{3}){2,}(,\d+)?|\.\d{3},\d+)$")
        tidy = tidy.str.replace_all(",", "").zip_with(point, tidy)
        tidy = tidy.str.replace_all(".", "", literal=True).zip_with(comma, tidy)
        values = tidy.str.replace(",", ".").cast(pl.Float64, strict=False)
    return pl.select(pl.when(values.is_finite()).then(values)).to_series()


def clean_ratings(table: Table) -> None:
    """Turn the rating column into numbers, with null for a row that states none."""
    texts = table.frame["rating"]
    values = numbers(texts)
    if values.null_count() > texts.null_count():
        blank = pl.col("rating").str.to_lowercase().is_in(_NOTHING)
        table.frame = table.frame.with_columns(pl.when(~blank).then("rating"))
    commas = texts.filter(texts.str.contains(",", literal=True))
    if len(commas) and commas.str.contains(r"^[1-9]\d{0,2},\d{3}$").all():
        everywhere = len(commas) == values.count()  # then it is a format with three decimals
        if not everywhere:
            raise FileError(
                f"rating {commas[0]} could have a decimal comma or a thousands separator;"
                " write ratings with a decimal point and no separator"
            )
    table.convert("rating", values, "a rating that is not a number")
