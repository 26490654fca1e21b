import pytest

from toprecs_daemon.files import FileError, read_catalogue


def entries(*paths):
    return {event.item: event[1:4] for event in read_catalogue(paths).items}


@pytest.mark.parametrize(
    "text",
    [
        'movieId,title,genres\n007,"Up, Again",Drama|Sci-Fi\n',
        "007::Up, Again::Drama|Sci-Fi\n",
        "Our films\n\nSKU;Name;Category\n007;Up, Again;Drama, Sci-Fi\n",
        "id\ttags\ttitle\n007\t['Drama', 'Sci-Fi']\tUp, Again\n",
        "item|title|category\n007|Up, Again|Drama\n007||Sci-Fi\n007||Drama\n",
        '{"type": "item", "item": "007", "title": "Up, Again", "categories": ["Drama", "Sci-Fi"]}',
    ],
)
def test_every_way_of_saving_gives_the_same_catalogue(tmp_path, text):
    (tmp_path / "items").write_text(text)
    assert entries(tmp_path / "items") == {"007": ("Up, Again", ["Drama", "Sci-Fi"], None)}


def test_files_are_merged_and_carry_only_the_fields_that_they_have(tmp_path):
    (tmp_path / "names").write_text("item,name\n1,Tea\n")
    (tmp_path / "stock").write_text("item,In stock\n1,No\n2,TRUE\n3,soon\nTotal\n")
    paths = tmp_path / "names", tmp_path / "stock"
    assert entries(*paths) == {"1": ("Tea", None, False), "2": (None, None, True)}
    assert read_catalogue(paths).skipped[paths[1]].total == 2


@pytest.mark.parametrize("text", ["user,item,rating\n1,2,3\n", '{"user": 1, "item": 2}'])
def test_a_ratings_file_is_no_catalogue(tmp_path, text):
    (tmp_path / "items").write_text(text)
    with pytest.raises(FileError, match=r"items: (cannot tell which columns|a catalogue holds)"):
        entries(tmp_path / "items")


def test_real_catalogues_are_read_as_they_are(data):
    movies = entries(data / "ml-latest-small/movies.csv")
    assert len(movies) == 9742
    assert movies["11"] == ("American President, The (1995)", ["Comedy", "Drama", "Romance"], None)
    assert movies["114335"][1] == []
    tweeted = entries(data / "movietweetings/movies.dat")
    assert len(tweeted) == 10_506
    assert tweeted["0004936"] == ("The Bank (1915)", ["Comedy", "Short"], None)
    places = entries(data / "restaurants/geoplaces2.csv", data / "restaurants/chefmozcuisine.csv")
    assert places["134999"] == ("Kiku Cuernavaca", ["Japanese"], None)
    assert places["134983"][1] == ["Bar", "Bar_Pub_Brewery"]
