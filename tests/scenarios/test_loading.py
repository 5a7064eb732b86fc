"""Scenario files and `--set`: the same scenario however it is saved, and every mistake named."""

import random
import tomllib

import jsonschema
import pytest

from bandwise.core.errors import InputError
from bandwise.problems.catalog import presets, problem_names
from bandwise.problems.loading import changed, json_schema, load_scenario
from bandwise.problems.overrides import parse_overrides

SCENARIO = """# Zürich
step = "1 s"
[cell]
bandwidth = "20 MHz"
[slices."vidéo"]
users = 3
deadline = "2000 µs"
traffic = { model = "poisson", rate = "1 Mbps", size = "200 B" }
"""


def loaded(folder, content, overrides=()):
    path = folder / "cell.toml"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return load_scenario(path, overrides)


def mistakes(action, *arguments):
    with pytest.raises(InputError) as raised:
        action(*arguments)
    return str(raised.value)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("ends", ["\n", "\r\n", "\r"])
def test_encodings_and_line_ends_change_nothing(tmp_path, encoding, ends):
    scenario = loaded(tmp_path, SCENARIO.replace("\n", ends).encode(encoding))
    assert scenario.slices["vidéo"].deadline_s == 0.002


def test_all_mistakes_are_reported_at_once_and_each_once(tmp_path):
    text = """
    trafic_scale = 2
    bandwidth = "5 MHz"
    [slices.a]
    Users = 3
    deadline = "2 MHz"
    scheduler = "Round-Robin"
    target = nan
    traffic = { model = "poison" }
    profile = { file = "cell.tom", valeu = "x" }
    [slices.b]
    users = 0
    traffic = { model = "poisson", rate = 5, sise = "200 B" }
    """
    lines = [line.partition(": ")[2] for line in mistakes(loaded, tmp_path, text).splitlines()]
    assert sorted(lines) == [
        "bandwidth is not a known key. It belongs under [cell].",
        'slices.a.Users is not a known key. Did you mean "users"?',
        'slices.a.deadline = "2 MHz" is a frequency. Give a time, such as "5 ms".',
        'slices.a.profile.valeu is not a known key. Did you mean "value"?',
        f'slices.a.profile: there is no file {tmp_path / "cell.tom"}. Did you mean "cell.toml"?',
        'slices.a.scheduler = "Round-Robin" is not known. Did you mean "round-robin"?',
        "slices.a.target = nan is not a finite number. Give one.",
        'slices.a.traffic.model = "poison" is not known. Did you mean "poisson"?',
        'slices.b.deadline is missing. Add it, such as "5 ms".',
        'slices.b.traffic.rate = 5 has no unit. Give a rate, such as "10 Mbit/s".',
        'slices.b.traffic.sise is not a known key. Did you mean "size"?',
        "slices.b.users = 0 is out of range. It must be at least 1 and at most 100,000.",
        'trafic_scale is not a known key. Did you mean "traffic_scale"?',
    ]


@pytest.mark.parametrize(
    ("text", "advice"),
    [
        ("step = 1 s", "need quotes"),
        ("step = \u201c1 s\u201d", "straight quotes"),
        ("borrowing = True", "lower case"),
        ('file = "C:\\Users\\me\\load.csv"', "Windows path"),
        ("a = 1\na = 2", "once"),
        ('Problem = "urllc"', 'Did you mean "problem"'),
        ('problem = "URLLC"', 'Did you mean "urllc"'),
        ("[cell]\ntraffic_scale = 2", "top of the file"),
        ("", "empty"),
    ],
)
def test_slips_of_typing_get_their_own_advice(tmp_path, text, advice):
    assert advice in mistakes(loaded, tmp_path, text)


@pytest.mark.parametrize(
    ("name", "key"),
    [
        ("slicing", "traffic_scale"),
        ("slicing", "cell.bandwidth"),
        ("slicing", "slices.embb.users"),
        ("slicing", "slices.embb.deadline"),
        ("urllc", "load"),
        ("urllc", "window"),
        ("sharing", "cells"),
    ],
)
@pytest.mark.parametrize("value", ["nan", "inf", "0", "-1", "1e30", "1000000000", "true", "0 s", "1e99 MHz", "[1]"])
def test_nan_zero_and_absurd_values_are_refused_by_name(name, key, value):
    assert f"{key} = " in mistakes(load_scenario, name, [f"{key}={value}"])


def test_set_reads_toml_or_text_and_drops_nothing():
    texts = ["a=1.5", "b = 20 MHz", "c=false", 'd="x=1"', "e=2 #3", "f={g=[1]}"]
    assert parse_overrides(texts) == {"a": 1.5, "b": "20 MHz", "c": False, "d": "x=1", "e": "2 #3", "f": {"g": [1]}}


def test_a_path_in_set_starts_where_the_user_is(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "load.csv").write_text("1\n2\n3\n")
    scenario = load_scenario("slicing", ['slices.embb.profile={file="load.csv", step="1 h"}'])
    assert scenario.slices["embb"].profile.read().values.tolist() == [1, 2, 3]


def test_a_name_with_a_full_stop_is_set_in_quotes(tmp_path):
    scenario = loaded(tmp_path, SCENARIO.replace("vidéo", "5.g"), ['slices."5.g".users=7'])
    assert scenario.slices["5.g"].users == 7


def keys_of(table, key=""):
    for name, value in table.items():
        yield key + name
        if isinstance(value, dict):
            yield from keys_of(value, f"{key}{name}.")


@pytest.mark.parametrize("name", ["slicing", "slicing-paper", "urllc", "sharing"])
def test_random_overrides_give_a_message_or_a_scenario_that_reads_back(name):
    draws, scenario, accepted = random.Random(0), load_scenario(name), 0
    keys = list(keys_of(scenario.as_table()))
    values = [
        "0",
        "1",
        "2",
        "-1",
        "0.5",
        "nan",
        "1e308",
        "1e-320",
        "9" * 30,
        "true",
        '""',
        "[]",
        "[[1]]",
        "{}",
        "{a=1}",
    ]
    values += ["1 ms", "0 s", "10 MHz", "2024-01-01", "x", '"', "[", "\0", "1\na=2", '{file="~no one/\\u0000"}']
    for _ in range(150):
        key = draws.choice(keys) + draws.choice([""] * 12 + [".", ".x", '"', "..", ".0"])
        try:
            result = load_scenario(scenario, [f"{key}={draws.choice(values)}"])
        except InputError:
            continue
        accepted += 1
        assert changed(result, {}) == result
    assert accepted > 0


@pytest.mark.parametrize("name", presets())
def test_every_preset_fits_its_schema_as_written_and_in_full(name):
    table = tomllib.loads(presets()[name].read_text(encoding="utf-8"))
    validator = jsonschema.Draft202012Validator(json_schema(table["problem"]))
    validator.validate(table)
    validator.validate(load_scenario(name).as_table())
    validator.validate({"problem": table["problem"]})
    assert not validator.is_valid({**table, "evaluation": {"episode": 3}})


@pytest.mark.parametrize("problem", problem_names())
def test_the_schema_writes_each_default_as_a_file_would(problem):
    schema = json_schema(problem)
    jsonschema.Draft202012Validator.check_schema(schema)
    for table in (schema, *schema["$defs"].values()):
        for node in table.get("properties", {}).values():
            if "default" in node:
                jsonschema.Draft202012Validator({**node, "$defs": schema["$defs"]}).validate(node["default"])
    assert json_schema("slicing")["properties"]["step"]["default"] == "1 s"


def test_the_milan_scenario_fits_the_schema_and_holds_out_three_weeks(shared):
    path = shared / "scenarios" / "milan.toml"
    jsonschema.validate(tomllib.loads(path.read_text()), json_schema("slicing"))
    assert {each.profile.block_count("test") for each in load_scenario(path).slices.values()} == {3}


def test_true_is_no_number_in_a_list_either():
    assert "is not a number" in mistakes(load_scenario, "urllc", ["packets.short=[true,5]"])
