"""`bandwise compare`."""

from typing import Annotated

from typer import Option

import bandwise
from bandwise.cli import options


def compare(
    scenario: options.ScenarioName = "slicing",
    policies: options.Policies = None,
    flood: Annotated[
        list[str] | None,
        Option(metavar="SLICE[=FACTOR]", help="It offers ten times its traffic in the test. Repeatable."),
    ] = None,
    overrides: options.Overrides = None,
    plugins: options.Plugins = None,
    seed: options.Seed = 0,
    episodes: options.Episodes = None,
    steps: options.Steps = None,
    goal: options.Goal = None,
    of: options.Of = None,
    jobs: options.Jobs = None,
    out: options.Out = None,
    as_json: options.Json = False,
) -> None:
    """Evaluate policies side by side, without training."""
    from bandwise.cli.printing import check_goal_options, print_comparison

    with options.users_code(plugins):
        check_goal_options(scenario, overrides or (), goal, of)
        comparison = bandwise.compare(
            scenario,
            policies or (),
            flood=flood or (),
            overrides=overrides or (),
            seed=seed,
            episodes=episodes,
            steps=steps,
            jobs=jobs,
            out=out,
        )
    print_comparison(comparison, goal, of, as_json)
