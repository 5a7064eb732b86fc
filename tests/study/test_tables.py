"""The tables of an episode add up to the metrics that were measured without them."""

from pathlib import Path

import polars as pl
import pytest

import bandwise

pytestmark = pytest.mark.usefixtures("clean_slate")
HARD = {"step": "50 ms", "cell.site_distance": "4 km", "cell.harq_tries": 2, "slices.video.min_rate": "3 Mbit/s"}


def measured(found, policy, episode, metric):
    total, out_of = found[policy].samples[0].tallies[metric][episode]
    return total / out_of


def quarter_each(observation, mask):
    return [12, 12, 12]


@pytest.mark.parametrize(
    ("scenario", "overrides", "policy"),
    [
        ("slicing", HARD, "proportional"),
        ("slicing", HARD | {"slices.embb.coverage": 0.8}, "clairvoyant"),
        ("slicing", HARD, "m-lwdf"),
        ("slicing", HARD, quarter_each),
        ("slicing-oran", {"step": "50 ms", "traffic_scale": 3}, "equal"),
        ("slicing-paper", {"step": "50 ms"}, "equal"),
    ],
)
def test_the_tables_add_up_to_the_runs_results(scenario, overrides, policy):
    found = bandwise.compare(scenario, [policy], overrides=overrides, episodes=3, steps=4)
    name, tables = found.entries[0].name, bandwise.tables(found, policy, 2)
    packets, grants, steps, ues = (tables[each] for each in ("packets", "grants", "steps", "ues"))
    for part in found.scenario["slices"]:
        own = {key: table.filter(slice=part) for key, table in tables.items()}
        ended = own["packets"].filter(pl.col("fate") != "waiting")
        assert (ended["fate"] != "delivered").mean() == pytest.approx(measured(found, name, 2, f"loss.{part}"))
        assert own["steps"]["failed"].sum() == own["ues"]["failed"].sum() == (ended["fate"] != "delivered").sum()
        if ended["delay_s"].count():
            assert ended["delay_s"].mean() == pytest.approx(measured(found, name, 2, f"delay_s.{part}"))
        assert own["ues"]["throughput_bps"].sum() == pytest.approx(measured(found, name, 2, f"throughput_bps.{part}"))
    prbs = 200 if scenario == "slicing-paper" else 51
    assert grants["prbs"].sum() / (400 * prbs) == pytest.approx(measured(found, name, 2, "block_use"))
    assert grants.group_by("slot").agg(pl.col("prbs").sum())["prbs"].max() <= prbs
    assert (packets["arrival_s"] >= 0).sum() == steps["arrived"].sum()
    assert ues["ue_throughput_bps"].mean() == pytest.approx(measured(found, name, 2, "ue_throughput_bps"))
    if "cell.harq_tries" in overrides:
        assert grants.filter(transmission=1)["failed"].mean() == pytest.approx(measured(found, name, 2, "block_error"))
        assert {"delivered", "late", "out of coverage"} <= set(packets["fate"])


def test_the_command_writes_parquet_and_rivals_meet_the_same_packets(command):
    bandwise.compare("slicing", ["equal", "max-cqi"], episodes=2, steps=1, out="run")
    for policy in ("equal", "max-cqi"):
        code, printed, _ = command("tables", "run", "--policy", policy, "--episode", 1, "--out", policy)
        assert (code, printed.count(".parquet")) == (0, 4)
    one, other = (
        pl.read_parquet(f"{each}/packets.parquet").filter(pl.col("arrival_s") >= 0).sort("ue", "arrival_s", "bits")
        for each in ("equal", "max-cqi")
    )
    assert one["ue", "arrival_s", "bits"].equals(other["ue", "arrival_s", "bits"])
    assert not one["delay_s"].equals(other["delay_s"])


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"episode": 2}, "0 to 1"),
        ({"policy": "tuned"}, "one of: equal"),
        ({"training_seed": 1}, "seeds 0 to 0"),
        ({"steps": 1_000_000}, "over 20,000,000 rows"),
    ],
)
def test_what_cannot_be_tabled_is_refused(options, words):
    with pytest.raises(bandwise.InputError, match=words):
        bandwise.tables(bandwise.compare("slicing", "equal", episodes=2, steps=1), **options)


def test_a_run_folder_never_makes_its_own_code_run():
    Path("mine.py").write_text("import bandwise\nopen('ran', 'w')\nf = bandwise.scheduler(lambda ue: ue.cqi)")
    found = bandwise.compare("slicing", "mine.py:f", episodes=1, steps=1)
    Path("ran").unlink()
    with pytest.raises(bandwise.InputError, match="Give it as --policy"):
        bandwise.tables(found)
    assert not Path("ran").exists()
    assert len(bandwise.tables(found, "mine.py:f")["ues"]) == 36


def test_another_problem_says_that_it_has_no_tables():
    with pytest.raises(bandwise.InputError, match="keeps no such tables"):
        bandwise.tables(bandwise.compare("urllc", "sff", episodes=1, steps=10))
