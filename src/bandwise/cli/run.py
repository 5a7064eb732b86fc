"""`bandwise run`."""

import bandwise
from bandwise.cli import options


def run(
    scenario: options.ScenarioName = "slicing",
    learners: options.Learners = None,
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
    """Train, then compare the learner with every baseline on unseen traffic."""
    from bandwise.cli.printing import check_goal_options, print_comparison

    with options.users_code(plugins):
        check_goal_options(scenario, overrides or (), goal, of)
        comparison = bandwise.run(
            scenario,
            learners or (),
            overrides=overrides or (),
            seed=seed,
            episodes=episodes,
            steps=steps,
            jobs=jobs,
            out=out,
        )
    print_comparison(comparison, goal, of, as_json)
