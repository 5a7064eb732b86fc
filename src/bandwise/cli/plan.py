"""`bandwise plan`."""

from typing import Annotated, Literal

from typer import Option

import bandwise
from bandwise.cli import options


def plan(
    scenario: options.ScenarioName = "slicing",
    sla_miss: Annotated[
        float | None,
        Option(
            "--sla-miss", "--goal", metavar="SHARE", help="The share of steps, packets or files that may fail (0.05)."
        ),
    ] = None,
    of: Annotated[
        str | None, Option(help="What the goal counts: steps or packets. With targets, each slice has its own.")
    ] = None,
    find: Annotated[
        Literal["bandwidth", "traffic", "reserve"] | None,
        Option(help="The least bandwidth (the default for slicing), the most traffic, or a slice's least floor."),
    ] = None,
    name: Annotated[str | None, Option("--slice", metavar="NAME", help="The slice to reserve for, or to grow.")] = None,
    patterns: Annotated[
        list[str] | None, Option("--pattern", metavar="DDDSU", help="A TDD pattern to choose from. Repeat it.")
    ] = None,
    policies: options.Policies = None,
    plugins: options.Plugins = None,
    overrides: options.Overrides = None,
    seed: options.Seed = 0,
    episodes: options.Episodes = None,
    steps: options.Steps = None,
    jobs: options.Jobs = None,
    out: options.Out = None,
    as_json: options.Json = False,
) -> None:
    """Find the least bandwidth, or the most traffic, at which each policy meets the SLA."""
    from bandwise.cli.printing import print_json, print_result

    with options.users_code(plugins):
        found = bandwise.plan(
            scenario,
            policies or (),
            sla_miss=sla_miss,
            of=of,
            find=find,
            slice=name,
            patterns=patterns or (),
            overrides=overrides or (),
            seed=seed,
            episodes=episodes,
            steps=steps,
            jobs=jobs,
            out=out,
        )
    if as_json:
        print_json(found.to_json())
        return
    notes = ["Measured on unseen traffic, with 95% intervals.", *found.notes]
    print_result([found.overview(), found.slice_rows(), found.quota_rows()], notes, found.answer, found.folder)
