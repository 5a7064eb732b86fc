"""`bandwise sweep`."""

from typing import Annotated

from typer import Exit, Option

import bandwise
from bandwise.cli import options


def sweep(
    scenario: options.ScenarioName = "slicing",
    vary: Annotated[
        list[str] | None, Option(metavar="KEY=A,B,C", help="A scenario key, or seed, and its values. Repeatable.")
    ] = None,
    learners: options.Learners = None,
    policies: options.Policies = None,
    overrides: options.Overrides = None,
    plugins: options.Plugins = None,
    seed: options.Seed = 0,
    episodes: options.Episodes = None,
    steps: options.Steps = None,
    jobs: options.Jobs = None,
    cluster: options.Cluster = None,
    out: options.Out = None,
    as_json: options.Json = False,
) -> None:
    """Run every combination of some keys and seeds, on all cores or on a cluster. Exits 1 if a run fails."""
    from bandwise.cli.printing import print_json, print_result

    with options.users_code(plugins):
        result = bandwise.sweep(
            scenario,
            vary or (),
            learners=learners or (),
            policies=policies or (),
            overrides=overrides or (),
            seed=seed,
            episodes=episodes,
            steps=steps,
            jobs=jobs,
            cluster=cluster,
            out=out,
        )
    if as_json:
        print_json(result.to_json())
    else:
        print_result(
            [result.overview()], ["Means on unseen traffic, with 95% intervals."], result.answer, result.folder
        )
    if result.failures:
        raise Exit(1)
