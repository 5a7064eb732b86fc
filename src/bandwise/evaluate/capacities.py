"""How much traffic each policy carries at the SLA, as a comparison holds and shows it."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from bandwise.evaluate.display import Cell, Measure, estimate_text, value_text
from bandwise.evaluate.statistics import Estimate

CAPACITY_NOTE = (
    "Traffic at the SLA is a multiple of the scenario's, found on short episodes with each policy as it was fitted. "
    "`bandwise plan` fits anew and plays longer ones, and also finds the fewest PRBs."
)


class Capacity(NamedTuple):
    """One policy's. NaN means that no load in the range that was searched just meets the SLA."""

    traffic: Estimate
    """As a multiple of the scenario's."""
    gain: Estimate
    """That over the reference's, minus 1, paired."""
    in_the_slot: bool
    """See `Method.in_the_slot`."""


class Capacities(NamedTuple):
    """Those of all the policies, the highest first."""

    policies: Mapping[str, Capacity]
    reference: str
    goal: float

    def to_json(self) -> dict[str, Any]:
        """As it is printed and stored."""
        policies = {
            name: {"traffic": each.traffic.to_json(), "gain": each.gain.to_json(), "in_the_slot": each.in_the_slot}
            for name, each in self.policies.items()
        }
        return self._asdict() | {"policies": policies}

    @staticmethod
    def from_json(stored: Mapping[str, Any]) -> Capacities:
        """The inverse of `to_json`."""
        policies = {
            name: Capacity(Estimate.from_json(each["traffic"]), Estimate.from_json(each["gain"]), each["in_the_slot"])
            for name, each in stored["policies"].items()
        }
        return Capacities(policies, stored["reference"], stored["goal"])

    def rows(self, labels: Mapping[str, str]) -> list[list[Cell]]:
        """Headings, then a row for each policy."""
        rows: list[list[Cell]] = [
            [
                labels[name],
                Measure(each.traffic),
                Measure(each.gain, "%"),
                "a changed scheduler" if each.in_the_slot else "quotas alone",
            ]
            for name, each in self.policies.items()
        ]
        return [["Policy", "Traffic at the SLA", f"More than {self.reference}", "A gNB needs"], *rows]

    def sentence(self, contestants: Sequence[str]) -> str:
        """About the best of some policies, and the best that a stock gNB can run. Of equals, the first is named."""
        goal = f"At {100 * self.goal:g}% violations"
        known = [name for name in contestants if not math.isnan(self.policies[name].traffic.mean)]
        if not (order := sorted(known, key=lambda name: -self.policies[name].traffic.mean)):
            return f"{goal}, no policy's most traffic lies in the range that was searched."
        stock = next((name for name in order if not self.policies[name].in_the_slot), None)
        text = f"{goal}, {self._carries(order[0])}."
        if stock == order[0]:
            return f"{text} A stock gNB can run it through quotas."
        return f"{text} It needs the gNB's scheduler changed." + (
            f" With quotas alone, {self._carries(stock)}." if stock else ""
        )

    def _carries(self, name: str) -> str:
        traffic, gain, _ = self.policies[name]
        text = f"{name} carries {value_text(traffic.mean, '')} times the scenario's traffic"
        if math.isnan(gain.mean):
            return text
        doubt = "" if gain.low > 0 or gain.high < 0 else ", which is no clear difference"
        return f"{text}, {estimate_text(gain, '%')} more than {self.reference}{doubt}"
