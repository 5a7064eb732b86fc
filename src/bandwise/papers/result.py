"""The result of `reproduce`, read from its folder."""

import functools
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from bandwise.evaluate.display import Cell
from bandwise.evaluate.folder import read_manifest
from bandwise.evaluate.notebook import Summarised
from bandwise.evaluate.stored import restore_comparison
from bandwise.papers.claims import RULINGS, Claim
from bandwise.papers.paper import PAPERS, Results, find_paper
from bandwise.report.table import Table

ROUGH = "This is a quick run, on smaller grids and with far less training, so its verdicts are rough."
_PLURALS = {"holds": "hold", "holds in part": "hold in part", "does not hold": "do not hold", "unclear": "are unclear"}


@dataclass(frozen=True, repr=False)
class Reproduction(Summarised):
    """The papers' claims, and the comparisons behind them."""

    results: Mapping[str, Results]
    """By paper, then by experiment."""
    quick: bool
    folder: Path | None = None

    def _summary(self) -> tuple[str, Sequence[Sequence[Cell]], Sequence[str]]:
        rows = [[each.paper, each.claim, each.verdict, each.measured] for each in self.claims]
        return self.answer, [["Paper", "Claim", "Verdict", "Measured"], *rows], []

    @functools.cached_property
    def claims(self) -> list[Claim]:
        """Every claim, with its verdict."""
        return [claim for name, results in self.results.items() for claim in find_paper(name).claims(results)]

    @property
    def answer(self) -> str:
        """One sentence that counts the verdicts."""
        names = " and ".join(", ".join(self.results).rsplit(", ", 1)).replace("urllc", "URLLC")
        whose = f"the {names} paper{'s' * (len(self.results) > 1)}"
        return f"Of {len(self.claims)} claims in {whose}, {counted(self.claims)}." + f" {ROUGH}" * self.quick

    def verdicts(self, paper: str) -> Table:
        """One paper's claims. `markdown()`, `csv()` and `latex()` give the table as text."""
        rows = [
            [each.claim, each.verdict, each.claimed, each.measured.replace("; ", ";\n"), each.beside]
            for each in self.claims
            if each.paper == paper
        ]
        headings = ["Claim", "Verdict", "Claimed", "Measured", "Beside it"]
        return Table(f"{paper}-verdicts", "The claims", headings, rows, "Intervals are 95%.", cards=True)

    def markdown(self) -> str:
        """The answer, and each paper's verdicts."""
        tables = (f"### {find_paper(name).title}\n\n{self.verdicts(name).markdown()}" for name in self.results)
        return "\n".join([f"{self.answer}\n", *tables])

    def to_json(self) -> dict[str, Any]:
        """What `--json` prints."""
        claims = [claim.to_json() for claim in self.claims]
        return {
            "claims": claims,
            "answer": self.answer,
            "rough": self.quick,
            "folder": self.folder and str(self.folder),
        }


def counted(claims: Sequence[Claim]) -> str:
    """Such as "3 hold, 1 does not hold and 1 is unclear"."""
    counts = Counter(claim.verdict for claim in claims)
    parts = [
        f"{counts[each]} {_PLURALS[each] if counts[each] > 1 else each.replace('unclear', 'is unclear')}"
        for each in RULINGS
        if counts[each]
    ]
    return " and ".join(", ".join(parts).rsplit(", ", 1))


def open_reproduction(folder: Path) -> Reproduction:
    """What `reproduce` wrote."""
    manifest = read_manifest(folder)
    results = {
        paper: {key: restore_comparison(folder / paper / key, each) for key, each in manifest["result"][paper].items()}
        for paper in PAPERS
        if paper in manifest["result"]
    }
    return Reproduction(results, manifest["request"]["quick"], folder)
