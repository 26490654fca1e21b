import json

import pytest
from typer.testing import CliRunner

from toprecs_daemon.cli import app
from toprecs_daemon.errors import ToprecsError
from toprecs_daemon.settings import load_settings
from toprecs_daemon.simulate import SHAPES, generate


def evaluate(*arguments):
    return (
        CliRunner().invoke(app, ["evaluate", *map(str, arguments)], catch_exceptions=False).stdout
    )


def results(*arguments):
    report = json.loads(evaluate(*arguments, "--json"))
    return {(row["name"], row["refresh_every"]): row for row in report["results"]}


def write(path, header, rows):
    path.write_text("\n".join([header, *(",".join(map(str, row)) for row in rows)]))
    return path


@pytest.fixture(scope="module")
def ratings(tmp_path_factory):
    made = generate(SHAPES["1m"].scaled(ratings=0.005, users=0.025, items=0.1), seed=0)
    path = tmp_path_factory.mktemp("evaluate") / "ratings.csv"
    return write(path, "user,item,rating,timestamp", zip(*made, strict=True))


def test_a_compared_row_is_what_those_settings_give_alone(ratings, tmp_path):
    config = tmp_path / "other.yaml"
    config.write_text("model: {similarity: cosine, scoring: sum}")
    spellings = ["similarity=cosine,scoring=sum", "model.similarity = cosine Scoring=sum", config]
    rows = results(ratings, *(word for text in spellings for word in ("--compare", text)))
    alone = results(ratings, "--config", config)["configured", None]

    assert [name for name, _ in rows] == ["default", *map(str, spellings), "popularity"]
    default = rows["default", None]["ndcg"]["value"]
    for text in spellings:
        row = rows[str(text), None]
        assert row["ndcg"] == alone["ndcg"]
        assert row["gain"]["value"] == pytest.approx(row["ndcg"]["value"] - default)
        assert row["gain"]["value"] != 0


def test_the_table_and_the_plot_show_the_figures_of_the_json(ratings, tmp_path):
    odd = tmp_path / "[bold]$x$.yaml"
    odd.write_text("model: {neighbors: 3}")
    table = evaluate(ratings, "--compare", odd, "--plot", tmp_path / "plot.svg")
    picture = (tmp_path / "plot.svg").read_text()
    assert "[bold]$x$" in table
    for row in results(ratings, "--compare", odd).values():
        assert f"{row['ndcg']['value']:.3f} ±" in table
        assert f"{row['rmse']['value']:.3f} ±" in table
        assert f"{row['ndcg']['value']:.3f}" in picture


def test_a_nightly_job_misses_what_became_popular_today(tmp_path):
    day = 1_700_006_400  # a midnight
    rows = [(f"u{n}", f"hit{n // 50}", day + n // 50 * 86_400 + n) for n in range(250)]
    file = write(tmp_path / "fads.csv", "user,item,timestamp", rows)
    rates = {
        key: row["hit_rate"]["value"] for key, row in results(file, "--refresh-every", "1d").items()
    }
    assert rates["default", None] == rates["popularity", None] == 49 / 50
    assert rates["default", 86_400] == rates["popularity", 86_400] == 0


def test_repeats_are_counted_only_on_request(tmp_path):
    rows = [(user, f"milk{user}", 1_700_000_000 + n) for user in range(8) for n in range(10)]
    file = write(tmp_path / "shop.csv", "user,item,timestamp", rows)
    with pytest.raises(ToprecsError, match="no user has 5 distinct events"):
        evaluate(file)
    rows = results(file, "--repeats", "--compare", "repeatable=view")
    assert rows["default", None]["hit_rate"]["value"] == 1
    assert rows["repeatable=view", None]["hit_rate"]["value"] == 0


def test_tuning_mends_a_bad_setting_in_lines_that_load(ratings, tmp_path):
    printed = evaluate(ratings, "--tune", "--set", "model.popularity_discount=1")
    config = tmp_path / "config.yaml"
    config.write_text(printed[printed.index("# The `tuned` row") :])
    assert load_settings(config).model.popularity_discount < 1


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--compare", "cosine"], "NAME=VALUE pairs"),
        (["--compare", "neighbours=3"], "--compare neighbours=3: .* did you mean model.neighbors"),
        (["--compare", "k=3"], "share one model.k"),
        (["--refresh-every", "nightly"], "expected a duration"),
        (["--refresh-every", "0"], "more than nothing"),
        (["--refresh-every", "1d", "--protocol", "holdout"], "is for a replay"),
        (["--refresh-every", "1d", "--timestamp-column", "none"], "has no times"),
        (["--plot", "plot.txt"], "one of .png"),
        (["--plot", "nowhere/plot.png"], "no folder"),
        (["--set", "ratings.scale=0,100"], "check ratings.scale"),
    ],
)
def test_a_wrong_request_is_refused_with_its_cause(ratings, arguments, message):
    with pytest.raises(ToprecsError, match=message):
        evaluate(ratings, *arguments)


@pytest.mark.parametrize(
    ("file", "popularity", "least"),
    [
        ("ml-latest-small/ratings.csv", 0.073, 0.11),
        ("movietweetings/ratings.dat", 0.086, 0.12),
        ("online-retail/online_retail.csv.gz", 0.033, 0.19),
    ],
)
def test_the_default_keeps_its_quality_on_real_data(data, file, popularity, least):
    rows = results(data / file)
    assert rows["popularity", None]["ndcg"]["value"] == pytest.approx(popularity, abs=0.002)
    assert rows["default", None]["ndcg"]["value"] > least
