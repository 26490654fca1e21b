import csv
import gzip
import io
import math
import os
from datetime import datetime

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from toprecs_daemon.files import FileError, ReadOptions, read_ratings, reading
from toprecs_daemon.settings import load_settings
from toprecs_daemon.stream import ForgetUser, SetItem


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("files") / "ratings.csv"

    def read(text, *overrides, **options):
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return read_ratings(path, ReadOptions(**options), load_settings(None, overrides, {}))

    return read


def rows(found):
    ratings = [None if math.isnan(r) else r for r in found.ratings.tolist()]
    return list(zip(found.users, found.items, ratings, found.timestamps.tolist(), strict=True))


CLEAN = "user,item,rating,timestamp\nNA,007,4.5,1700000000\n2,010,0,1700000060\n"
EXPECTED = [
    ("NA", "007", 4.5, datetime(2023, 11, 14, 22, 13, 20)),
    ("2", "010", 0.0, datetime(2023, 11, 14, 22, 14, 20)),
]
BODY = CLEAN.split("\n", 1)[1]
SAVED_AS = {
    "clean": CLEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "aligned with spaces": CLEAN.replace(",", "   "),
    "spaces after commas": CLEAN.replace(",", ", "),
    "semicolons and decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "quoted decimal commas": CLEAN.replace("4.5", '"4,5"'),
    "full-width digits": CLEAN.replace("4.5", "４．５"),
    "quotes after spaces": CLEAN.replace("007", ' "007"'),
    "no header": BODY,
    "no header, double colons": BODY.replace(",", "::"),
    "no header, decimal commas": BODY.replace(",", ";").replace(".", ","),
    "Windows": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "old Mac": CLEAN.replace("\n", "\r"),
    "title rows": "Ratings, by user\nExported 2024-01-02,,,\n\n" + CLEAN,
    "a title and no header": "My ratings\n\n" + BODY,
    "Excel's separator line": "sep=;\n" + CLEAN.replace(",", ";"),
    "empty rows": CLEAN.replace("\n", "\n,,,\n\n"),
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "other headers": "Customer ID, PRODUCT_ID ,Stars (0-5),Rated-At\n" + BODY,
    "other order": ",ts,score,sku,uid\n0,1700000000,4.5,007,NA\n1,1700000060,0,010,2\n",
    "milliseconds": CLEAN.replace("0\n", "0000\n"),
    "a stray quote": 'user,item,rating,ts,note\nNA,007,4.5,1700000000,12" wide\n2,010,0,1700000060',
    "date and time apart": "user,item,rating,date,time\n"
    "NA,007,4.5,14/11/2023,22:13:20\n2,010,0,14/11/2023,22:14:20\n",
    "JSON Lines": '{"user": "NA", "item": "007", "rating": 4.5, "timestamp": 1700000000}\n\n'
    '{"user": 2, "item": "010", "rating": 0, "timestamp": "2023-11-14T22:14:20"}',
}


@pytest.mark.parametrize("form", SAVED_AS)
def test_every_way_of_saving_gives_the_same_ratings(read, form):
    found = read(SAVED_AS[form])
    assert rows(found) == EXPECTED
    assert not found.skipped.total


def test_gzip_is_read_and_a_torn_one_is_refused(tmp_path):
    path = tmp_path / "r[1].csv.gz"
    path.write_bytes(gzip.compress(CLEAN.encode()))
    assert rows(read_ratings(path)) == EXPECTED
    path.write_bytes(path.read_bytes()[:-12])
    with pytest.raises(FileError, match="not a whole gzip file"):
        read_ratings(path)


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_another_encoding_is_refused_until_it_is_named(read, encoding):
    text = "user,item\nzoë,1\n".encode(encoding)
    with pytest.raises(FileError, match="--encoding"):
        read(text)
    assert list(read(text, encoding=encoding).users) == ["zoë"]


ids = st.text('ab01 ,;|"\n\té', min_size=1, max_size=6).filter(lambda text: text == text.strip())


@given(st.lists(st.tuples(ids, ids, st.integers(-500, 500)), min_size=1), st.sampled_from(",;\t|"))
def test_whatever_the_csv_module_writes_is_read_back(read, written, separator):
    written = [(user, item, hundredths / 100) for user, item, hundredths in written]
    text = io.StringIO()
    csv.writer(text, delimiter=separator).writerows([("user", "item", "rating"), *written])
    assert [row[:3] for row in rows(read(text.getvalue()))] == written


@given(st.lists(st.sampled_from([*'12,;:"\n -/.{', "user", "item", ",date", "2020"]), max_size=40))
def test_any_text_is_read_or_refused_with_a_cause(read, pieces):
    for header in ("", "user,item,rating,date\n1,2,3,"):
        try:
            assert len(read(header + "".join(pieces))) > 0
        except FileError as error:
            assert "ratings.csv: " in str(error)


@pytest.mark.parametrize(
    "written",
    [
        "2023-11-14 15:04:00",
        "2023-11-14T15:04:00Z",
        "2023-11-14T16:34:00.000+01:30",
        "2023-11-14 10:04:00 -0500",
        "2023/11/14 15:04 UTC",
        "20231114150400",
        "14/11/2023 15:04",
        "11/14/2023 3:04 PM",
        "14.11.23 15:04:00",
        "14-Nov-23 15:04",
        "Tuesday, November 14th, 2023 at 3:04 p.m.",
        "1,699,974,240",
        "1699974240.0",
        "45244.627777778",
    ],
)
def test_dates_are_read_in_their_usual_spellings(read, written):
    assert rows(read(f"user;item;date\n1;2;{written}"))[0][3] == datetime(2023, 11, 14, 15, 4)


def test_midnight_and_noon_are_told_apart(read):
    found = read("user,item,date\n1,2,1/13/2020 12:05 AM\n1,3,1/13/2020 12:05 PM")
    assert [row[3].hour for row in rows(found)] == [0, 12]


def test_dates_that_fit_two_orders_are_refused_until_a_row_or_the_option_decides(read):
    text = "user,item,date\n1,2,01/02/2024\n"
    with pytest.raises(FileError, match="01/02/2024; say which with --date-order dmy"):
        read(text)
    assert rows(read(text, date_order="mdy"))[0][3] == datetime(2024, 1, 2)
    assert rows(read(text + "1,3,13/02/2024"))[0][3] == datetime(2024, 2, 1)
    with pytest.raises(FileError, match="--date-order"):
        read(text + "1,3,13/02/2024\n1,4,14/02/2024\n1,5,02/13/2024")


def test_bad_rows_are_skipped_counted_and_explained(read):
    bad = {
        ",1,3,5": "no user (first at row 4)",
        "1,,3,5": "no item (first at row 5)",
        "1,1,good,5": "a rating that is not a number (first at row 6: good)",
        "1,1,11,5": "a rating off the scale 0 to 5 (first at row 7: 11.0)",
        "1,1,4,5,1700000000": "more cells than there are columns (first at row 8)",
        "1,1,3,soon": "a timestamp that is neither a date nor an epoch time (first at row 9: soon)",
        "1,1,3,2999-01-01": "a timestamp more than a day in the future"
        " (first at row 10: 2999-01-01)",
        "1,1": "no timestamp (first at row 11)",
        "user,item,rating,timestamp": "the header again (first at row 12)",
        "1,9.78E+12,3,5": "the item id rounded by a spreadsheet (format it as text)"
        " (first at row 13: 9.78E+12)",
    }
    found = read(CLEAN + "\n".join(bad), "ratings.scale=[0, 5]")
    assert rows(found) == EXPECTED
    assert sorted(found.skipped.lines()) == sorted(f"1 with {why}" for why in bad.values())


def test_a_return_is_no_purchase(read):
    found = read('user,item,qty\n1,a,2\n1,b,-1\n1,c,0\n1,d,(3)\n1,e,"1,200"\n')
    assert list(found.items) == ["a", "e"]
    assert found.skipped.total == 3


def test_kinds_of_event_are_read_in_any_case_and_unknown_ones_skipped(read):
    found = read("user,item,event,rating\n1,a,View,\n1,b,,4\n1,c,wish,\n1,d,cart,NA\n")
    assert list(found.events) == ["view", None, "cart"]
    assert [row[2] for row in rows(found)] == [None, 4, None]
    assert found.skipped.total == 1


def test_whole_number_ids_written_as_floats_lose_their_point(read):
    found = read("user,item\n17850.0,1.0\n12.0,1.5\n")
    assert (list(found.users), list(found.items)) == (["17850", "12"], ["1.0", "1.5"])


def test_rows_with_no_times_are_stamped_in_order_and_alike_at_every_reading(tmp_path):
    path = tmp_path / "r.csv"
    path.write_text("user,item\n1,a\n1,b\n1,c\n")
    os.utime(path, (1_700_000_000, 1_700_000_000))
    found = read_ratings(path)
    assert not found.timed
    assert found.timestamps.astype(np.int64).tolist() == [17 * 10**14 - n for n in (2, 1, 0)]


def test_columns_are_named_by_header_or_by_number(read):
    text = "wer,was,rating,essen\nu,i,1,2\n"
    with pytest.raises(FileError, match=r"in: wer, was, rating, essen\. Name them with --user"):
        read(text)
    assert rows(read(text, user="Wer", item="was", rating="essen"))[0][:3] == ("u", "i", 2)
    assert rows(read(text, user="wer", item="2", rating="none"))[0][:3] == ("u", "i", None)
    assert rows(read("a,b,c,d,5\n", user="2", item="1", rating="5"))[0][:3] == ("b", "a", 5)
    with pytest.raises(FileError, match="--rating-column food: no such column"):
        read(text, user="wer", item="was", rating="food")


def test_a_third_column_of_times_is_not_taken_for_ratings(read):
    assert rows(read("1,2,1700000000\n")) == [("1", "2", None, EXPECTED[0][3])]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "it is empty"),
        ("user,item\n", "no usable rows"),
        ("user,item,rating,Rating\n1,2,3,4\n", "more than one column is named rating"),
        ('user,item\n1,"open\n2,3\n', "line 2: a cell opens with"),
        ('user,item,rating\n1,2,"1,500"\n1,3,20\n', "decimal comma or a thousands separator"),
        ('[{"user": 1, "item": 2}]', "a JSON array"),
        ("user,item" + ",x" * 2000, "more than 2000 columns"),
    ],
    ids=lambda value: value[:20],
)
def test_a_file_that_cannot_be_read_is_refused_with_the_cause(read, text, cause):
    with pytest.raises(FileError, match=cause):
        read(text)


def test_a_file_past_the_size_limit_is_refused(read, monkeypatch):
    monkeypatch.setattr(reading, "MAX_TEXT_BYTES", 50)
    with pytest.raises(FileError, match="split it"):
        read(CLEAN)


def test_the_scale_is_the_files_own_range(read):
    assert read("1,a,-10\n1,b,7.5\n").scale == (-10, 7.5)
    assert read("1,a,1\n1,b,1\n").scale == (0, 1)
    assert read("1,a\n").scale is None


def test_json_lines_carry_every_kind_of_message(read):
    found = read(
        '{"who": "u", "items": ["a", "b"], "rating": 9}\n'
        '{"type": "item", "item": "a", "title": "A", "timestamp": 5}\n'
        "{broken\n"
        '{"type": "forget_user", "who": "u"}\n',
        user="who",
    )
    assert [row[:3] for row in rows(found)] == [("u", "a", 9), ("u", "b", 9)]
    item, forget = found.edits
    assert item == SetItem("a", "A", None, None, np.datetime64(5, "s"))
    assert isinstance(forget, ForgetUser)
    assert forget.timestamp > found.timestamps.max()
    assert found.skipped.lines()[0].startswith("1 with a bad message, bad_json (first at row 3")


@pytest.mark.parametrize(
    ("name", "counts", "scale", "first"),
    [
        ("ml-latest-small/ratings.csv", (100_836, 610, 9_724), (0.5, 5), ("1", "1", 4)),
        ("movietweetings/ratings.dat", (100_000, 16_554, 10_506), (0, 10), ("1", "1074638", 7)),
        ("restaurants/rating_final.csv", (1_161, 138, 130), (0, 2), ("U1077", "135085", 2)),
        ("online-retail/online_retail.csv.gz", (397_924, 4_339, 3_665), None, ("17850", "85123A")),
    ],
)
def test_real_data_is_read_as_it_is(data, name, counts, scale, first):
    found = read_ratings(data / name)
    assert (len(found), len(set(found.users)), len(set(found.items))) == counts
    assert found.scale == scale
    assert (found.users[0], found.items[0], found.ratings[0])[: len(first)] == first
