"""What a cell must keep to, and how fast its traffic grows, as users write them."""

import math
import re
from collections.abc import Sequence
from typing import NamedTuple

from bandwise.core.errors import InputError
from bandwise.core.units import parse_quantity
from bandwise.evaluate.display import value_text

USUAL_PRB_USE, SLA_VIOLATIONS = 0.8, 0.05
_GROWTHS = -0.9, 10.0


class Targets(NamedTuple):
    """A cell is exhausted once it misses any."""

    prb_use: float = 0.0
    throughput_bps: float = 0.0
    sla: bool = False

    def __str__(self) -> str:
        parts = [
            f"at most {100 * self.prb_use:g}% of PRBs in the busy hour" * bool(self.prb_use),
            f"a UE throughput of {value_text(self.throughput_bps or 1, 'bit/s')} in the busy hour"
            * bool(self.throughput_bps),
            f"at most {100 * SLA_VIOLATIONS:g}% SLA violations" * self.sla,
        ]
        return " and ".join(filter(None, parts))


def parse_targets(given: Sequence[str | float], has_slices: bool) -> Targets:
    """Without any, the slices' SLA or else `USUAL_PRB_USE`."""
    targets = Targets(sla=has_slices and not given)
    for each in given:
        if str(each).strip().lower() == "sla":
            if not has_slices:
                raise InputError("--target sla needs slices with deadlines. Give them with --scenario.")
            targets = targets._replace(sla=True)
        elif 0.05 <= (share := _share(each)) <= 0.95:
            targets = targets._replace(prb_use=min(share, targets.prb_use or 1))
        else:
            try:
                targets = targets._replace(throughput_bps=max(parse_quantity(each, "rate"), targets.throughput_bps, 1))
            except InputError:
                raise InputError(
                    f'--target is "{each}". Give a PRB use from 5% to 95%, a UE throughput such as "5 Mbit/s", or sla.'
                ) from None
    return targets if any(targets) else Targets(USUAL_PRB_USE)


def parse_growth(given: str | float | None) -> float | None:
    """The share by which traffic grows in a year."""
    if given is not None and not _GROWTHS[0] <= _share(given) <= _GROWTHS[1]:
        raise InputError(
            f'--growth is "{given}". Give the growth in a year in percent, such as 25%, from -90% to 1000%.'
        )
    return None if given is None else _share(given)


def _share(given: str | float) -> float:
    """NaN for anything else, and so for a bare number of 1 or more, which could be a factor or a percentage."""
    found = re.fullmatch(r"\s*([-+]?\d*[.,]?\d+)\s*(%?)\s*", str(given))
    number = float(found[1].replace(",", ".")) if found else math.nan
    return number / 100 if found and found[2] else number if abs(number) < 1 else math.nan
