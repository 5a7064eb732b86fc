import json
from pathlib import Path

import numpy as np
import pytest
from typer.testing import CliRunner

import bandwise
from bandwise import InputError
from bandwise.cli.main import app
from bandwise.envs import Env, Repaired

pytestmark = pytest.mark.usefixtures("clean_slate")

SMALL = {"episodes": 3, "steps": 4, "overrides": {"step": "50 ms"}}
URLLC = {"episodes": 3, "steps": 200}
EVEN = """
from pathlib import Path
Path("ran").touch()
print("chatter")

class Even:
    def __init__(self, task):
        self.shares = [int(share) for share in Path("weights").read_text().split()]

    def act(self, observation, mask):
        return self.shares
"""


@pytest.fixture
def even():
    Path("mine.py").write_text(EVEN)
    Path("weights").write_text("17 17 17")
    return "mine.py:Even"


class Agent:
    """Has what is used of a Stable-Baselines3 model."""

    def __init__(self, problem, action):
        env = Env(problem)
        self.observation_space, self.action_space, self.action = env.observation_space, env.action_space, action

    def predict(self, observation, state=None, deterministic=False):
        assert deterministic
        assert observation in self.observation_space
        return np.array(self.action), None


def test_a_policy_in_a_file_meets_the_same_traffic_as_the_rule_it_copies(even):
    words = ["compare", "--policy", even, "--policy", "equal", "--episodes", "3", "--steps", "4", "--json"]
    printed = json.loads(CliRunner().invoke(app, words, catch_exceptions=False).stdout)
    assert printed["policies"][even] == printed["policies"]["equal"]
    assert even in (Path(printed["folder"]) / "report.html").read_text()


def test_functions_objects_and_agents_are_policies_too():
    class Resetting:
        def reset(self, task):
            self.shares = task.actions.repair(np.ones(3))

        def act(self, observation, mask):
            return self.shares

    given = [Resetting(), Agent("slicing", [0.0, 0, 0]), {"plain": lambda observation, mask: [17, 17, 17]}, "equal"]
    policies = bandwise.compare("slicing", given, **SMALL).to_json()["policies"]
    assert policies["Resetting"] == policies["Agent"] == policies["plain"] == policies["equal"]


def test_an_agent_for_sharing_acts_in_the_flat_space():
    agent = Agent("sharing", np.tile(np.eye(3), (7, 1)).ravel())
    policies = bandwise.compare("sharing", [agent, "fixed"], episodes=2, steps=1).to_json()["policies"]
    assert policies["Agent"] == policies["fixed"]


def test_a_random_policy_repeats_at_any_number_of_jobs():
    class Dice:
        def __init__(self, task):
            self.generator = task.generator

        def act(self, observation, mask):
            return self.generator.choice(np.flatnonzero(mask))

    one, two = (bandwise.compare("urllc", Dice, jobs=jobs, **URLLC).to_json()["policies"] for jobs in (1, 2))
    assert one == two


@pytest.mark.parametrize(
    ("problem", "action", "reason"),
    [
        ("slicing", [30, 30, 1], "it adds up to 61, but there are 51"),
        ("slicing", [0, 25, 25], "embb must get 1 to 49"),
        ("slicing", [np.nan, 1, 1], "whole number for each"),
        ("slicing", None, "not numbers"),
        ("urllc", 100, "the mask allows only"),
        ("sharing", np.ones((21, 3)), "the mask does not let"),
    ],
)
def test_an_infeasible_action_is_refused_by_name(problem, action, reason):
    with pytest.raises(InputError, match=f"^greedy_guts chose the infeasible action .* at decision .*{reason}"):
        bandwise.compare(problem, {"greedy_guts": lambda observation, mask: action})
    assert not Path("runs").exists()


def test_a_repaired_agent_does_what_it_would_in_the_environment():
    def last_open_unless_first(observation, mask):
        return 0 if mask[0] else np.flatnonzero(mask)[-1]

    with pytest.raises(InputError, match="Agent chose the infeasible action 0"):
        bandwise.compare("urllc", Agent("urllc", 0))
    given = [Repaired(Agent("urllc", 0)), last_open_unless_first]
    policies = bandwise.compare("urllc", given, **URLLC).to_json()["policies"]
    assert policies["Agent"] == policies["last_open_unless_first"]


@pytest.mark.parametrize(
    ("source", "name", "message"),
    [
        ("def fine(observation, mask): ...", "mine.py:fin", 'Did you mean "fine"'),
        ("def fine(observation, mask): ...", "mine.py", "Write mine.py:NAME"),
        ("", "other.py:P", "no Python file other.py"),
        ("P = 3", "mine.py:P", "is not a policy"),
        ("def P(:", "mine.py:P", "mine.py failed: SyntaxError.*line 1"),
        ("def P(observation, mask):\n    return 1 / 0", "mine.py:P", "mine.py, line 2: ZeroDivisionError"),
    ],
)
def test_mistakes_in_a_policy_file_are_named(source, name, message):
    Path("mine.py").write_text(source)
    with pytest.raises(InputError, match=message):
        bandwise.compare("slicing", name, **SMALL)


def test_an_agent_from_another_scenario_is_refused():
    with pytest.raises(InputError, match="scenario that it was trained on"):
        bandwise.compare("slicing-paper", Agent("slicing", [0.0, 0, 0]), episodes=1, steps=1)


def test_results_are_reused_only_while_the_code_and_its_weights_are_the_same(even):
    first = bandwise.compare("slicing", even, out="out", **SMALL)
    assert bandwise.compare("slicing", even, out="out", **SMALL).to_json() == first.to_json()
    for file, text in (("mine.py", EVEN + "# edited"), ("weights", "49 1 1")):
        before = Path(file).read_text()
        Path(file).write_text(text)
        with pytest.raises(InputError, match="differs in: policies"):
            bandwise.compare("slicing", even, out="out", **SMALL)
        Path(file).write_text(before)


def test_a_run_folder_never_runs_the_code_it_names(even):
    bandwise.compare("slicing", even, out="out", **SMALL)
    Path("ran").unlink()
    assert bandwise.open_run("out").entries[0].name == even
    bandwise.write_report("out")
    with pytest.raises(InputError, match="does not hold the code"):
        bandwise.compare("slicing", "out", **SMALL)
    assert not Path("ran").exists()


def test_a_notebook_gets_pandas_figures_and_escaped_html():
    name = "<script>x</script>"
    comparison = bandwise.compare("urllc", [{name: lambda observation, mask: mask.argmax()}, "sff"], **URLLC)
    frame = comparison.to_pandas().set_index(["policy", "metric"])
    assert frame.loc[("sff", "loss"), "mean"] == comparison.policies["sff"]["loss"].mean
    assert "&lt;script&gt;x" in comparison._repr_html_()
    assert "<script" not in comparison._repr_html_()
    assert "Packets lost" in bandwise.figures(comparison)["headline"].axes[0].get_xlabel()
