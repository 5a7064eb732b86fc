"""How much sooner two cores finish each command than one, start-up and report included. The machine must be idle."""

from collections.abc import Iterator

from benchmarks.processes import Cost, command_cost
from benchmarks.study import costs
from benchmarks.timing import Figure

_LONG_S = 10


def _gain(command: str, two: Cost, one: Cost) -> Figure:
    unit = f"times ({one.seconds:.1f} s, then {two.seconds:.1f} s and {two.megabytes:.0f} MB)"
    return Figure(command, one.seconds / two.seconds, unit, at_least=1.7 if one.seconds > _LONG_S else None)


def runs(_baseline_step_s: float) -> Iterator[Figure]:
    for scenario in ("slicing", "urllc", "sharing"):
        yield _gain(f"run {scenario}", *(command_cost("run", scenario, cores=cores) for cores in (2, 1)))


def study(_baseline_step_s: float) -> Iterator[Figure]:
    """Every command of `benchmarks.study`."""
    for (command, two), (_, one) in zip(costs("command", cores=2), costs("command", cores=1), strict=True):
        yield _gain(command, two, one)


def measure(baseline_step_s: float) -> Iterator[Figure]:
    for part in (runs, study):
        yield from part(baseline_step_s)
