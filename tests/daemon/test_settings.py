from dataclasses import replace
from pathlib import Path

import pytest

from toprecs_daemon.errors import ToprecsError
from toprecs_daemon.settings import Settings, load_settings
from toprecs_daemon.settings.loading import KNOWN

ROOT = Path(__file__).parents[2]


@pytest.fixture
def load(tmp_path):
    def load(text="", *overrides, encoding="utf-8", **environment):
        (tmp_path / "config.yaml").write_bytes(text.encode(encoding))
        return load_settings(tmp_path / "config.yaml", overrides, environment)

    return load


def test_the_shipped_file_states_the_defaults():
    shipped = load_settings(ROOT / "config.yaml", environment={})
    assert replace(shipped, given=frozenset()) == Settings()


def test_the_examples_in_the_shipped_files_comments_are_valid(load):
    lines = (ROOT / "config.yaml").read_text().splitlines()
    prose = ("  # More input",)
    text = "\n".join(
        line.replace("# ", "", 1) if line[:1] == " " and line.lstrip()[:1] == "#" else line
        for line in lines
        if not line.startswith(prose)
    )
    settings = load(text)
    assert settings.kafka.inputs["orders"].event == "purchase"
    assert (settings.model.window, settings.limits.memory) == (180 * 86_400, 4 << 30)


def test_every_setting_is_documented():
    page = (ROOT / "docs" / "configuration.md").read_text()
    assert [name for name in KNOWN if f"`{name}`" not in page] == []


def test_the_environment_overrides_the_file_and_set_overrides_both(load):
    file = "model: {k: 1, neighbors: 1}\nkafka: {group_id: file}"
    settings = load(file, "model.k=3", TOPRECS_MODEL_K="2", TOPRECS_MODEL__NEIGHBORS="2")

    assert (settings.lists.k, settings.model.neighbors, settings.kafka.group_id) == (3, 2, "file")
    assert "model.k" in settings.given and "ratings.scale" not in settings.given


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_as_people_type_it_equals_a_clean_one(load, encoding):
    typed = (
        "---\r\nKafka:\r\n  Bootstrap-Servers: a:1, b:2\r\n  group_id: 0123\r\n  tls:\r\n"
        "  topics.ratings: no\r\nratings:\r\n  scale: 1, 10\r\n  window: 2 Days\r\n"
        "model:\r\n  similarity: Pearson\r\n  category_weight: .5\r\n  normalize_rows: Yes\r\n"
        "  k: '7'\r\nlimits:\r\n  memory: 2Gi\r\nrefresh:\r\n  max_rate: 10_000\r\nlog:\r\n"
    )
    clean = """
        kafka: {bootstrap_servers: ["a:1", "b:2"], group_id: "0123", topics: {ratings: "no"}}
        ratings: {scale: [1, 10], window: 172800}
        model: {similarity: pearson, category_weight: 0.5, normalize_rows: true, k: 7}
        limits: {memory: 2147483648}
        refresh: {max_rate: 10000}
    """
    assert load(typed, encoding=encoding) == load(clean)
    assert load(clean).kafka.bootstrap_servers == ("a:1", "b:2")


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("model: {neighbours: 5}", "no setting model.neighbours; did you mean model.neighbors"),
        ("model: {scale: [1, 5]}", "did you mean ratings.scale"),
        ("kafak: {group_id: a}", "no setting kafak; did you mean kafka"),
        ("model: {k: ten}", "model.k = ten: expected"),
        ("model: {k: 0}", "model.k = 0: expected"),
        ("model: {neighbors: 0}", "model.neighbors is 0"),
        ("model: {similarity: euclid}", "model.similarity = euclid: expected one of blend"),
        ("model:\n  category_weight: 0,5", "decimal point"),
        ("ratings: {scale: [5, 1]}", "ratings.scale is"),
        ("ratings:\n  scale: 0,5, 5", "ratings.scale"),
        ("ratings: {window: 3 months}", "ratings.window = 3 months: expected a duration"),
        ("ratings: {events: {view: 9}}", "ratings.events gives 'view'"),
        ("ratings: {fields: {usr: id}}", "ratings.fields: usr is no field"),
        ("kafka: {inputs: {a: {feilds: {}}}}", "kafka.inputs: feilds is unknown"),
        ("kafka: {inputs: {a: {event: like}}}", "add like to ratings.events"),
        ("kafka: {topics: {recommendations: ratings}}", "ratings has two uses"),
        ("kafka: {topics: {ratings: a b}}", "kafka.topics.ratings"),
        ("kafka: {bootstrap_servers: 'a:port'}", "kafka.bootstrap_servers"),
        ("kafka: localhost", "kafka should hold"),
        ("model: {k: 1}\nmodel: {k: 2}", "line 2: model appears twice"),
        ("model: {k: 1}\nmodel.k: 2", "model.k appears twice"),
        ("model:\n\tk: 1", "line 2.*not tabs"),
        ("[" * 5000, "not YAML"),
    ],
)
def test_a_wrong_setting_is_refused_by_name(load, text, said):
    with pytest.raises(ToprecsError, match=said):
        load(text)


def test_a_misspelt_variable_is_refused_and_other_programs_variables_are_not(load):
    with pytest.raises(ToprecsError, match="did you mean TOPRECS_KAFKA_GROUP_ID"):
        load(TOPRECS_KAFKA_GROUP="a")
    others = {"TOPRECS_DATA": "d", "TOPRECS_PORT": "tcp://a:1", "TOPRECS_SERVICE_HOST": "a"}
    assert load(**others) == Settings()


def test_a_secret_is_kept_as_typed_and_never_shown(load):
    settings = load(TOPRECS_KAFKA_SASL_PASSWORD=" 007 #secret")
    assert settings.kafka.sasl.password == " 007 #secret" and "#secret" not in repr(settings)

    for text, overrides in [
        ("", ["kafka.sasl.password=hunter2"]),
        ("", ["kafka.sasl.pasword=hunter2"]),
        ("kafka:\n  sasl:\n    password: 'hunter2", []),
        ("kafka:\n  sasl:\n    password: *hunter2", []),
        ("kafka:\n  sasl:\n    password: !hunter2", []),
    ]:
        with pytest.raises(ToprecsError) as refusal:
            load(text, *overrides)
        assert "hunter2" not in str(refusal.value)
