"""A page: an answer, sections of figures and tables, and how to repeat the work."""

import base64
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import jinja2
import tomli_w

from bandwise.core.files import write_atomically
from bandwise.core.workers import in_threads
from bandwise.report.chart import Chart
from bandwise.report.table import Table

PAGE_FILE = "report.html"
# Past this, a figure is linked and not embedded, so that a page stays under 3 MB whatever is on it.
_MOST_EMBEDDED_BYTES = 1_800_000
_MOST_CELLS_SHOWN = 3000


@dataclass(frozen=True)
class Section:
    """A heading, some paragraphs, then tables and figures in the order given. An empty one is left out."""

    title: str
    items: Sequence[Chart | Table] = ()
    paragraphs: Sequence[str] = ()


@dataclass(frozen=True, repr=False)
class Page:
    """All that a report shows. Every text in it is plain text."""

    title: str
    answer: str
    """Its first sentence is the page's headline."""
    sections: Sequence[Section]
    scenarios: Mapping[str, Mapping[str, Any]]
    """The settings behind the results, by a name for each set."""
    command: str
    versions: Mapping[str, str] = field(default_factory=dict)
    texts: Mapping[str, str] = field(default_factory=dict)
    """Further files to write beside the page, by name."""

    def __repr__(self) -> str:
        return f"<Page: {self.title}; charts: {', '.join(self.charts)}; tables: {', '.join(self.tables)}>"

    @property
    def charts(self) -> dict[str, Chart]:
        """By name. `page.charts[name].figure()` is a Matplotlib figure."""
        return {item.name: item for section in self.sections for item in section.items if isinstance(item, Chart)}

    @property
    def tables(self) -> dict[str, Table]:
        """By name."""
        return {item.name: item for section in self.sections for item in section.items if isinstance(item, Table)}

    def write(self, folder: Path) -> Path:
        """Write `figures/`, `tables/` and, last of all, the page, whose path is returned."""
        embedded, room = {}, _MOST_EMBEDDED_BYTES
        for name, (png, pdf) in zip(self.charts, in_threads(Chart.files, list(self.charts.values())), strict=True):
            write_atomically(folder / "figures" / f"{name}.png", png)
            write_atomically(folder / "figures" / f"{name}.pdf", pdf)
            if len(png) <= room:
                embedded[name], room = base64.b64encode(png).decode(), room - len(png)
        for name, table in self.tables.items():
            write_atomically(folder / "tables" / f"{name}.csv", table.csv())
            write_atomically(folder / "tables" / f"{name}.tex", table.latex())
        for name, text in self.texts.items():
            write_atomically(folder / name, text)
        write_atomically(folder / PAGE_FILE, self._html(embedded))
        return folder / PAGE_FILE

    def _html(self, embedded: Mapping[str, str]) -> str:
        templates = jinja2.Environment(
            loader=jinja2.PackageLoader("bandwise.report", "."),
            autoescape=True,
            undefined=jinja2.StrictUndefined,
            trim_blocks=True,
            lstrip_blocks=True,
        )
        templates.tests["chart"] = lambda item: isinstance(item, Chart)
        headline, stop, detail = self.answer.partition(". ")
        return templates.get_template("page.html").render(
            page=self,
            headline=headline + stop.strip(),
            detail=detail,
            embedded=embedded,
            most_cells=_MOST_CELLS_SHOWN,
            scenarios={name: tomli_w.dumps(table) for name, table in self.scenarios.items()},
        )
