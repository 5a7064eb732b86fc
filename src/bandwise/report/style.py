"""How figures look: one colour, marker and dash for each policy, and type that suits a paper's column."""

from collections.abc import Iterable
from typing import Any, NamedTuple

# Petroff's ten colours, which stay apart under the common colour blindnesses (arXiv:2107.02270), and black.
_COLOURS = (
    "#3f90da",
    "#e76300",
    "#832db6",
    "#ffa90e",
    "#bd1f01",
    "#717581",
    "#000000",
    "#a96b59",
    "#b9ac70",
    "#92dadd",
    "#94a4a2",
)
_MARKERS = "osD^vP<X>h*"
_DASHES = ("-", "--", "-.", ":")

WIDTH_IN = 4.0
"""One column of a paper, or the width of a phone."""

SETTINGS: dict[Any, Any] = {
    "font.size": 10,
    "axes.titlesize": 10,
    "axes.titlelocation": "left",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "axes.formatter.useoffset": False,
    "grid.color": "#e6e6e6",
    "grid.linewidth": 0.6,
    "legend.fontsize": 9,
    "legend.labelspacing": 0.3,
    "legend.frameon": False,
    "legend.columnspacing": 1.2,
    "lines.linewidth": 1.4,
    "lines.markersize": 4.5,
    "pdf.fonttype": 42,  # publishers refuse Type 3 fonts
}


class Style(NamedTuple):
    """Colour is never the only sign of which policy is which."""

    colour: str
    marker: str
    dash: str


def styles_for(policies: Iterable[str]) -> dict[str, Style]:
    """A style for each policy. Call it once for a page, with every policy on it."""
    return {
        name: Style(_COLOURS[place % len(_COLOURS)], _MARKERS[place % len(_MARKERS)], _DASHES[place % len(_DASHES)])
        for place, name in enumerate(dict.fromkeys(policies))
    }
