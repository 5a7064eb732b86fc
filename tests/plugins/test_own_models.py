import json
import runpy
from pathlib import Path

import numpy as np
import pytest
from typer.testing import CliRunner

import bandwise
from bandwise import InputError
from bandwise.cli.main import app
from bandwise.core.plugins import registered
from bandwise.envs import Env

pytestmark = pytest.mark.usefixtures("clean_slate")

EXAMPLES = Path(__file__).parents[2] / "examples"
SMALL = {"episodes": 2, "steps": 4}
PLUGIN = """
from pathlib import Path
import bandwise
Path("ran").touch()

@bandwise.register_reward
def doubled(step):
    return 2 * step["utility"]

@bandwise.register_traffic
def metronome(generator, gap_s):
    return [gap_s] * 10, 800
"""
OWN = ["own_reward=doubled", 'slices.embb.traffic={model="own", name="metronome", settings={gap_s=0.01}}']


def command(*words):
    return json.loads(CliRunner().invoke(app, [*map(str, words), "--json"], catch_exceptions=False).stdout)


def test_a_plugin_gives_the_reward_and_the_traffic_and_its_run_opens_without_it():
    Path("mine.py").write_text(PLUGIN)
    words = ["--plugin", "mine.py", "--set", OWN[0], "--set", OWN[1], "--episodes", 2, "--steps", 4, "--out", "out"]
    flat = ["--set", "slices.embb.profile={shape='flat', noise=0}"]
    equal = command("compare", "--policy", "equal", *words, *flat)["policies"]["equal"]
    assert equal["reward"]["mean"] == pytest.approx(2 * equal["utility"]["mean"])
    assert equal["goodput_bps.embb"]["mean"] == pytest.approx(20 * 800 / 0.01, rel=0.01)
    assert "--plugin mine.py" in json.loads(Path("out/run.json").read_text())["command"]

    registered.clear()
    Path("ran").unlink()
    bandwise.write_report("out")
    with pytest.raises(InputError, match=r"is not registered.*--plugin"):
        bandwise.compare("out/scenario.toml", "equal")
    assert not Path("ran").exists()


def test_an_edited_plugin_does_not_resume_old_results():
    Path("mine.py").write_text(PLUGIN)
    bandwise.load_plugins("mine.py")
    bandwise.compare("slicing", "equal", overrides=OWN, out="out", **SMALL)
    Path("mine.py").write_text(PLUGIN.replace("2 *", "3 *"))
    bandwise.load_plugins("mine.py")
    with pytest.raises(InputError, match="differs in: plugins"):
        bandwise.compare("slicing", "equal", overrides=OWN, out="out", **SMALL)


def test_a_traffic_model_defined_anew_takes_effect_at_once():
    goodputs = []
    for bits in (800, 1600):

        @bandwise.register_traffic
        def metronome(generator, gap_s, bits=bits):
            return [gap_s], bits

        comparison = bandwise.compare("slicing", "equal", overrides=OWN[1:], **SMALL)
        goodputs.append(comparison.policies["equal"]["goodput_bps.embb"].mean)
    assert goodputs[1] == pytest.approx(2 * goodputs[0], rel=0.01)


@pytest.mark.parametrize("packets", [([], []), ([0.0], [800]), ([-1, 2], 800), ([1], np.nan), ([1, 1], [8] * 3), None])
def test_impossible_traffic_is_refused_by_name(packets):
    @bandwise.register_traffic
    def metronome(generator, gap_s):
        return packets

    with pytest.raises(InputError, match='The traffic model "metronome"'):
        Env("slicing", overrides=OWN[1:])


def test_a_reward_that_is_no_number_is_refused_by_name():
    @bandwise.register_reward
    def doubled(step):
        return np.nan

    with pytest.raises(InputError, match='The reward "doubled" gave nan'):
        bandwise.compare("slicing", "equal", overrides=OWN[:1], **SMALL)


def test_the_example_problem_loses_what_its_channels_are_busy_and_its_run_opens_without_it():
    plugin = ["--plugin", EXAMPLES / "own_problem/access.py"]
    policies = command("run", "access", "--learner", "quietest", *plugin, "--set", "memory=0", "--out", "out")[
        "policies"
    ]
    # With no memory, hop stays 1 / busy slots on each channel and loses one packet there.
    for name, loss in (("first", 0.7), ("quietest", 0.3), ("hop", 3 / (1 / 0.7 + 1 / 0.5 + 1 / 0.3))):
        assert policies[name]["loss"]["mean"] == pytest.approx(loss, abs=0.03)
    assert Env("access").action_space.n == 3

    registered.clear()
    bandwise.write_report("out")
    with pytest.raises(InputError, match="--plugin"):
        bandwise.load_scenario("out/scenario.toml")


@pytest.mark.parametrize(
    ("example", "printed"),
    [
        ("environments", "Sharing, mean delay in seconds: 0."),
        ("notebook", "greedy minus sff, paired: Estimate(mean=-0."),
        ("own_policy", "Headroom"),
        pytest.param("own_reward_and_traffic", "q-table", marks=pytest.mark.slow),
    ],
)
def test_the_examples_run(example, printed, capsys):
    runpy.run_path(str(EXAMPLES / f"{example}.py"), run_name="__main__")
    assert printed in capsys.readouterr().out
