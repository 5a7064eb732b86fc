"""How much sooner two cores finish each command than one, start-up and report included. The machine must be idle."""

from collections.abc import Iterator

from benchmarks.processes import Cost, command_cost
from benchmarks.timing import Figure

_BRIEF_S = 60
"""A shorter command is timed twice and the better time kept, since a moment's noise moves its ratio far."""


def _two_then_one(command: str) -> list[Cost]:
    return [command_cost(*command.split(), cores=cores) for cores in (2, 1)]


def _gains(*commands: str) -> Iterator[Figure]:
    for command in commands:
        tries = [_two_then_one(command)]
        tries += [_two_then_one(command)] if tries[0][1].seconds < _BRIEF_S else []
        two, one = map(min, zip(*tries, strict=True))
        unit = f"times ({one.seconds:.1f} s, then {two.seconds:.1f} s and {two.megabytes:.0f} MB)"
        yield Figure(command, one.seconds / two.seconds, unit, at_least=1.7)


def runs(_baseline_step_s: float) -> Iterator[Figure]:
    return _gains("run slicing", "run urllc", "run sharing", "run slicing-paper")


def comparisons(_baseline_step_s: float) -> Iterator[Figure]:
    """Two of these simulate for only seconds, so they are also tried with ten times the episodes."""
    short = ("compare urllc", "compare sharing")
    return _gains("compare slicing", *short, "compare urllc --episodes 200", "compare sharing --episodes 100")


def studies(_baseline_step_s: float) -> Iterator[Figure]:
    return _gains(
        "plan slicing --policy proportional --policy pooled",
        "plan sharing --policy lend --policy protected --policy coordinated",
        "sweep urllc --vary seed=0,1,2,3 --set training.seeds=1",
        "reproduce sharing --quick",
    )


def measure(baseline_step_s: float) -> Iterator[Figure]:
    for part in (runs, comparisons, studies):
        yield from part(baseline_step_s)
