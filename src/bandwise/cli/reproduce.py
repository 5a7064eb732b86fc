"""`bandwise reproduce`."""

import textwrap
from typing import Annotated

from typer import Argument, Option

import bandwise
from bandwise.cli import options


def reproduce(
    papers: Annotated[
        list[str] | None, Argument(metavar="[PAPER]...", help="slicing, urllc or sharing; all three by default.")
    ] = None,
    quick: Annotated[bool, Option("--quick", help="A rough run of a few minutes, not half an hour.")] = False,
    seeds: Annotated[int, Option(help="Times that each learner is trained. More give tighter intervals.")] = 3,
    seed: options.Seed = 0,
    jobs: options.Jobs = None,
    out: options.Out = None,
    as_json: options.Json = False,
) -> None:
    """Redraw a paper's figures, and judge each of its claims."""
    from bandwise.cli.printing import print_json, print_result

    result = bandwise.reproduce(papers or (), quick=quick, seeds=seeds, seed=seed, jobs=jobs, out=out)
    if as_json:
        print_json(result.to_json())
        return
    rows = []
    for each in result.claims:
        lines = (f"{each.paper}: {each.claim}", f"Claimed: {each.claimed}", f"Measured: {each.measured}", "")
        rows.append([each.verdict, "\n".join(textwrap.fill(line, 100) for line in lines)])
    notes = ["Intervals are 95%. The report has the rule, the papers as printed, and the strongest rules."]
    print_result([[["Verdict", "Claim"], *rows]], notes, result.answer, result.folder)
