import csv
import json
from collections import Counter

import pytest

from tests.daemon.pipeline import entries, lists_of, model_of, random_events
from toprecs_stream import Recommender


def lists(text):
    return entries({record["user"]: record for record in map(json.loads, text.splitlines())})


@pytest.fixture
def ratings(tmp_path):
    path = tmp_path / "ratings.csv"
    path.write_text("user,item,rating\nann,a,9\nann,b,8\nbo,a,9\nbo,c,10\ncy,a,7\ncy,d,2\n,a,5\n")
    return path


def test_every_kind_of_message_gives_the_lists_of_a_model_from_scratch(toprecs, tmp_path):
    events = random_events(1500)
    (tmp_path / "events.jsonl").write_text("\n".join(map(json.dumps, events)))
    done = toprecs("replay", tmp_path / "events.jsonl", "--set", "ratings.scale=[0, 5]")
    assert lists(done.out) == lists_of(model_of(events))


def test_it_says_how_it_read_the_file(toprecs, ratings, tmp_path):
    done = toprecs("replay", ratings, "--out", tmp_path / "lists.jsonl")
    assert "scale: 2 to 10, the file's own" in done.err
    assert "skipped: 1 with no user (first at row 8)" in done.err
    assert lists((tmp_path / "lists.jsonl").read_text())["ann"][0] == ("c", "similar")


def test_a_stated_scale_is_kept_and_what_is_off_it_is_skipped(toprecs, ratings):
    done = toprecs("replay", ratings, "--set", "ratings.scale=[0, 9]")
    assert "1 with a rating off the scale 0 to 9" in done.err
    assert "c" not in dict(lists(done.out)["ann"])


def test_an_item_that_the_catalogue_calls_unavailable_is_on_no_list(toprecs, ratings, tmp_path):
    (tmp_path / "stock.csv").write_text("item,available\nc,no\n")
    found = lists(toprecs("replay", ratings, "--items", tmp_path / "stock.csv").out)
    assert [item for item, _ in found["ann"]] == ["d"]


def test_a_catalogue_does_not_age_a_history_out_of_the_window(toprecs, tmp_path):
    (tmp_path / "old.csv").write_text("1,a,5,1000000000\n2,b,4,1000000001\n")
    (tmp_path / "items.csv").write_text("item,title\na,A\n")
    window = ("--set", "ratings.window=1d")
    done = toprecs("replay", tmp_path / "old.csv", "--items", tmp_path / "items.csv", *window)
    assert lists(done.out).keys() == {"1", "2"}


def test_a_failure_is_one_line_and_spoils_no_file(toprecs, ratings, tmp_path):
    before = ratings.read_text()
    assert "is one of the input files" in toprecs("replay", ratings, "--out", ratings).failure
    assert "No such file" in toprecs("replay", tmp_path / "absent", "--out", ratings).failure
    assert "have only recommendations" in toprecs("replay", ratings, "--feed", "films").failure
    assert ratings.read_text() == before


def test_a_files_text_cannot_steer_the_terminal(toprecs, tmp_path):
    (tmp_path / "r.csv").write_text("user,item,rating\n1,a,3\n1,b,\x1b[2J[bold]\n")
    assert r"\x1b[2J[bold]" in toprecs("replay", tmp_path / "r.csv").err


def test_the_restaurant_finder_lists_one_cuisine(toprecs, data):
    folder = data / "restaurants"
    done = toprecs(
        *("replay", folder / "rating_final.csv", "--items", folder / "chefmozcuisine.csv"),
        *("--set", "lists.named={mexican: {category: Mexican, k: 5}}", "--feed", "mexican"),
        *("--set", "model.trend=0"),
    )
    model = Recommender(scale=(0, 2), trend=0)
    with (folder / "rating_final.csv").open() as file:
        for second, row in enumerate(csv.DictReader(file)):
            model.rate(row["userID"], row["placeID"], float(row["rating"]), 1e6 + second / 1e6)
    with (folder / "chefmozcuisine.csv").open() as file:
        mexican = {place for place, cuisine in csv.reader(file) if cuisine == "Mexican"}
    everything = lists_of(model, 1000)
    assert lists(done.out) == {
        u: [e for e in es if e[0] in mexican][:5] for u, es in everything.items()
    }
    assert Counter(map(len, lists(done.out).values())) == {5: 138}
