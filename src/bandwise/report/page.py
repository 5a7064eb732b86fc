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
from bandwise.report.origin import Origin
from bandwise.report.table import Table

PAGE_FILE = "report.html"
# Past this, a file is left in the folder, so that a page stays under 3 MB whatever is on it.
_MOST_EMBEDDED_BYTES = 1_800_000
_TYPES = {".png": "image/png", ".pdf": "application/pdf", ".csv": "text/csv"}
_MOST_CELLS_SHOWN = 3000


@dataclass(frozen=True)
class Section:
    """A heading, some paragraphs, then tables and figures in the order given. An empty one is left out."""

    title: str
    items: Sequence[Chart | Table] = ()
    paragraphs: Sequence[str] = ()
    listing: str = ""
    """Text to copy, shown as it is."""


@dataclass(frozen=True, repr=False)
class Page:
    """All that a report shows. Every text in it is plain text."""

    title: str
    answer: str
    """Its first sentence is the page's headline."""
    sections: Sequence[Section]
    scenarios: Mapping[str, Mapping[str, Any]]
    """The settings behind the results, by a name for each set."""
    origin: Origin
    asked: str = ""
    """The question."""
    results: Sequence[tuple[str, str]] = ()
    """Each slice or operator, with its pass or fail."""
    facts: Mapping[str, str] = field(default_factory=dict)
    """For the first screen, by heading: who suffers, what was assumed, and what the terms mean."""
    judged: str = ""
    """Whose `results` they are."""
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
        drawn = dict(zip(self.charts, in_threads(Chart.files, list(self.charts.values())), strict=True))
        pictures = {f"figures/{name}.png": png for name, (png, _) in drawn.items()}
        files = {name: text.encode() for name, text in self.texts.items()}
        for name, table in self.tables.items():
            files |= {f"tables/{name}.csv": table.csv().encode(), f"tables/{name}.tex": table.latex().encode()}
        files |= {f"figures/{name}.pdf": pdf for name, (_, pdf) in drawn.items()} | pictures
        for name, content in files.items():
            write_atomically(folder / name, content)
        inputs = {name: text.encode() for name, text in self.origin.files.items()}
        shown, room = _embedded(inputs | pictures, _MOST_EMBEDDED_BYTES)
        write_atomically(
            folder / PAGE_FILE,
            self._html(shown, _embedded(files, room)[0] | {name: shown[name] for name in inputs if name in shown}),
        )
        return folder / PAGE_FILE

    def _html(self, shown: Mapping[str, str], downloads: Mapping[str, str]) -> str:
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
            pictures=shown,
            downloads=downloads,
            most_cells=_MOST_CELLS_SHOWN,
            scenarios={name: tomli_w.dumps(table) for name, table in self.scenarios.items()},
        )


def _embedded(files: Mapping[str, bytes], room: int) -> tuple[dict[str, str], int]:
    """Data URLs for the files that fit, in their order, and the room that is left."""
    urls = {}
    for name, content in files.items():
        if len(content) <= room:
            urls[name] = (
                f"data:{_TYPES.get(Path(name).suffix, 'text/plain')};base64,{base64.b64encode(content).decode()}"
            )
            room -= len(content)
    return urls, room
