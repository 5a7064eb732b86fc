"""A paper's claim as checks on measurements, and the rule that turns checks into a verdict."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

from bandwise.evaluate.display import estimate_text, value_text
from bandwise.evaluate.statistics import Estimate

Finding = Literal["passes", "fails", "open"]
Ruling = Literal["holds", "holds in part", "does not hold", "unclear"]
RULINGS: tuple[Ruling, ...] = ("holds", "holds in part", "does not hold", "unclear")

TOLERANCE = 0.05
"""How far a level may be from the printed one."""
SOME_OF_GAIN, MOST_OF_GAIN = 0.1, 0.75
"""How much of a printed gain must be found for it to hold in part, and for it to hold."""
RULE = (
    "Each claim is a list of checks, and each check is a measurement with the range that the claim needs. A check "
    "passes if its whole 95% interval is in that range, fails if none of it is, and is open otherwise. A claim holds "
    "if every check passes, holds in part if some pass and some fail, does not hold if some fail and none passes, and "
    f"is unclear otherwise. A printed level must be met within {TOLERANCE:.0%}. A printed gain makes two checks: at "
    f"least {SOME_OF_GAIN:.0%} of it, and at least {MOST_OF_GAIN:.0%}."
)


class Check(NamedTuple):
    """A measurement, and the range in which the claim needs it to be. The range excludes its ends."""

    label: str
    estimate: Estimate
    unit: str
    above: float = -math.inf
    below: float = math.inf

    @property
    def finding(self) -> Finding:
        """A measurement with no interval is open."""
        _, low, high = self.estimate
        if self.above < low and high < self.below:
            return "passes"
        return "fails" if high <= self.above or low >= self.below else "open"

    @property
    def measured(self) -> str:
        """The estimate and its interval."""
        return estimate_text(self.estimate, self.unit)

    @property
    def needed(self) -> str:
        """The range in words."""
        ends = (("above", self.above), ("below", self.below))
        return " and ".join(
            f"{word} {value_text(end, self.unit) if end else 0}" for word, end in ends if math.isfinite(end)
        )


def about(label: str, estimate: Estimate, unit: str, printed: float) -> Check:
    """The check of a printed level."""
    return Check(label, estimate, unit, printed * (1 - TOLERANCE), printed * (1 + TOLERANCE))


def gain(label: str, estimate: Estimate, unit: str, printed: float) -> list[Check]:
    """The two checks of a printed gain, or of a cut if it is negative."""
    ends = (SOME_OF_GAIN * printed, MOST_OF_GAIN * printed)
    return [
        Check(label, estimate, unit, above=end) if printed > 0 else Check(label, estimate, unit, below=end)
        for end in ends
    ]


def ruling_on(checks: Sequence[Check]) -> Ruling:
    """The verdict that `RULE` gives."""
    findings = {check.finding for check in checks}
    if findings == {"passes"}:
        return "holds"
    if "fails" in findings:
        return "holds in part" if "passes" in findings else "does not hold"
    return "unclear"


class Reading(NamedTuple):
    """A claim's checks under one reading of the paper."""

    name: str
    checks: Sequence[Check]

    @property
    def measured(self) -> str:
        """Each measurement once."""
        return "; ".join(dict.fromkeys(f"{check.label}: {check.measured}" for check in self.checks))


@dataclass(frozen=True)
class Claim:
    """What a paper says, and what was found."""

    paper: str
    claim: str
    claimed: str
    checks: Sequence[Check]
    """Under our reading of the paper. The verdict rests on these alone."""
    others: Sequence[Reading] = ()
    """The same checks on the paper as printed, or under another reading."""
    remark: str = ""
    """What the strongest rule does, or what else a reader needs."""

    @property
    def verdict(self) -> Ruling:
        """Computed from the checks."""
        return ruling_on(self.checks)

    @property
    def readings(self) -> list[Reading]:
        """Our reading of the paper, then the others."""
        return [Reading("Our reading", self.checks), *self.others]

    @property
    def measured(self) -> str:
        """The measurements behind the verdict, with their intervals."""
        return self.readings[0].measured

    @property
    def beside(self) -> str:
        """The other readings with their verdicts, then the remark: one on each line."""
        others = [f'{each.name}, the verdict is "{ruling_on(each.checks)}": {each.measured}.' for each in self.others]
        return "\n".join(filter(None, [*others, self.remark]))

    def to_json(self) -> dict[str, Any]:
        """What `--json` prints of it."""
        readings = [
            {
                "name": name,
                "verdict": ruling_on(checks),
                "checks": [
                    {"check": each.label, **each.estimate.to_json(), "needed": each.needed, "finding": each.finding}
                    for each in checks
                ],
            }
            for name, checks in self.readings
        ]
        texts = {key: getattr(self, key) for key in ("paper", "claim", "claimed", "measured", "verdict", "remark")}
        return texts | {"readings": readings}
