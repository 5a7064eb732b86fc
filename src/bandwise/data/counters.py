"""A base station's performance counters in the XML of 3GPP TS 32.435, read by expat."""

from dataclasses import replace
from datetime import datetime, timedelta
from pathlib import Path
from xml.etree.ElementTree import Element, TreeBuilder
from xml.parsers import expat

import polars as pl
from pydantic import TypeAdapter

from bandwise.core.errors import InputError
from bandwise.core.words import counted
from bandwise.data.records import Record, Records
from bandwise.data.table import Table
from bandwise.data.words import option, quoted

_SHARED = ("startTime", "endTime", "measObjLdn", "managedElement", "measInfoId", "granPeriod", "suspect")
_ROOTS = ("measCollecFile", "measDataFile")  # the second is that of TS 28.532, for 5G


def read_counters(path: Path, files: list[bytes]) -> Table:
    """One row for each measured object and period, and one column for each counter."""
    reader = _Reader(path)
    for content in files:
        reader.read(content)
    notes = [
        f"The base station marks {counted(reader.suspect, 'row')} of the file as suspect. "
        f'To leave them out, add "suspect=false" to {option("where")}.'
    ]
    table = reader.records.table("TS 32.435 XML", _SHARED, tuple(notes) if reader.suspect else ())

    def with_period(rows: Table) -> Table:
        periods = rows.body.select(pl.col(str(_SHARED.index("granPeriod"))).unique()).collect().to_series()
        period_s = reader.periods[periods[0]].total_seconds() if len(periods) == 1 else None
        return replace(rows, usual_time=0, period_s=period_s)

    narrowed = table.holding
    return replace(with_period(table), holding=narrowed and (lambda index: with_period(narrowed(index))))


class _Reader:
    """Builds one measInfo element at a time, and keeps only its records."""

    def __init__(self, path: Path) -> None:
        self.path, self.records, self.suspect = path, Records(path), 0
        self.periods: dict[str, timedelta] = {}

    def read(self, content: bytes) -> None:
        self._tree, self._element, self._started = TreeBuilder(), "", False
        self._parser = expat.ParserCreate()
        self._parser.buffer_text = True
        self._parser.StartElementHandler = self._start
        self._parser.CharacterDataHandler = self._tree.data
        self._parser.EndElementHandler = self._end
        self._parser.EntityDeclHandler = self._refuse_entity
        try:
            self._parser.Parse(content, True)
        except InputError:
            raise
        except (expat.ExpatError, ValueError, LookupError) as error:  # the last two come from an unknown encoding
            raise self._error(f"it cannot be read as XML: {quoted(error)}. Export it again in UTF-8.") from None

    def _error(self, message: str) -> InputError:
        return InputError(f"{self.path}, line {self._parser.CurrentLineNumber}: {message}")

    def _refuse_entity(self, *_: object) -> None:
        raise self._error("it declares an XML entity, which could expand without limit. Remove its DOCTYPE.")

    def _start(self, tag: str, attributes: dict[str, str]) -> None:
        tag = tag.rpartition(":")[2]
        if not self._started and tag not in _ROOTS:
            raise self._error(f"its XML starts with {quoted(tag)}, not measCollecFile as in TS 32.435. Save it as CSV.")
        if tag in ("managedElement", "measEntity"):
            self._element = attributes.get("localDn") or attributes.get("userLabel", "")
        self._started = True
        self._tree.start(tag, attributes)

    def _end(self, tag: str) -> None:
        element = self._tree.end(tag.rpartition(":")[2])
        if element.tag == "measInfo":
            self._add(element)
            element.clear()

    def _add(self, info: Element) -> None:
        listed = info.findtext("measTypes", "").split()
        placed = {name.get("p"): (name.text or "").strip() for name in info.iterfind("measType")}
        kind = (*listed, *placed.values())
        shared = self._period(info) | {"managedElement": self._element, "measInfoId": info.get("measInfoId")}
        for value in info.iterfind("measValue"):
            name, results = value.get("measObjLdn", ""), value.findtext("measResults", "").split()
            found = {result.get("p"): (result.text or "").strip() for result in value.iterfind("r")}
            if (results and len(results) != len(listed)) or not found.keys() <= placed.keys():
                raise self._error(
                    f"in the measInfo that ends here, the results of {quoted(name)} do not match the list of counters. "
                    "Export it again."
                )
            cells = dict.fromkeys(kind, "") | dict(zip(listed, results, strict=False))
            cells |= {placed[place]: result for place, result in found.items()}
            suspect = value.findtext("suspect", "").strip() in ("true", "1")
            self.suspect += suspect
            # A distribution is written "4,7", which must not be read as a number with a decimal comma.
            own: Record = {counter: f"[{cell}]" if "," in cell else cell or None for counter, cell in cells.items()}
            self.records.add(kind, own, shared | {"measObjLdn": name, "suspect": str(suspect).lower()})

    def _period(self, info: Element) -> Record:
        period = next(info.iterfind("granPeriod"), Element(""))
        duration = period.get("duration", "")
        try:
            if duration not in self.periods:
                self.periods[duration] = TypeAdapter(timedelta).validate_python(duration)
            end = datetime.fromisoformat(period.get("endTime", "").strip())
            if (start := end - self.periods[duration]) >= end:
                raise ValueError("the period has no length")
        except ValueError, OverflowError:
            raise self._error(
                'the measInfo that ends here needs a granPeriod with a duration, such as "PT900S", and an endTime, '
                'such as "2026-03-01T10:15:00Z". Export it again.'
            ) from None
        return {"startTime": start.isoformat(), "endTime": end.isoformat(), "granPeriod": duration}
