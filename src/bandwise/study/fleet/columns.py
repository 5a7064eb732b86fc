"""Which of an export's columns holds which counter, by the words that vendors and TS 28.552 use."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from bandwise.data.columns import is_text
from bandwise.data.options import Column
from bandwise.data.table import Table
from bandwise.data.words import option, plain, words_of


class Counter(NamedTuple):
    """What a column's words, in lower case and with spaces between them, must and must not hold."""

    key: str
    """Of the option that names it."""
    label: str
    pattern: str
    unless: str = "$^"


_PRBS = r"\b(prbs?|rbs?|resource blocks?)\b"
_PEAK = r"\b(max|maximum|peak|min|minimum|busy|edge)\b"
_PARTS = r"\b(qci|5qi|snssai|srb|volte|voice|gbr|pdcch|cce|last)\d*\b"
VOLUME = Counter(
    "value",
    "volume",
    r"vol(ume)?\b|\b(traffic|payload|thrp bits)\b",
    rf"{_PRBS}|{_PEAK}|{_PARTS}|\b(time|erl|erlang|users?|ratio|share)\b",
)
PRB_USE = Counter(
    "prb_use",
    "PRB use",
    _PRBS,
    rf"{_PEAK}|{_PARTS}|\b(avail|available|interference|noise|rssi|dist|bits?)\b|^(\w+ )?prbs$",
)
UE_THROUGHPUT = Counter(
    "ue_throughput",
    "UE throughput",
    r"\b(ue|user|ip|eu)\b.*(thp|thr|tput|speed)|(thp|thr|tput).*\b(ue|user)\b|\buethp",
    rf"{_PEAK}|{_PARTS}|vol(ume)?\b|\b(time|bits|dist)\b",
)
CQI = Counter("cqi", "CQI", r"cqi", rf"{_PEAK}|cqi ?\d|\b(dist|ratio|rate|share|count)\b|cqidist")
AVAILABILITY = Counter("availability", "availability", r"\bavail(ability)?\b", rf"{_PRBS}|\b(time|dur|duration)\b")
BANDWIDTH = Counter("bandwidth", "bandwidth", r"\b(bandwidth|bw)\b", r"\b(util\w*|use|usage)\b")
AVAILABLE_PRBS = Counter("bandwidth", "available PRBs", rf"(?=.*\bavail).*{_PRBS}|^(\w+ )?prbs$")
LATITUDE = Counter("latitude", "latitude", r"\blat(itude)?\b", r"\b(time|ms|dl|pdcp)\b")
LONGITUDE = Counter("longitude", "longitude", r"\b(lon|long|lng|longitude)\b")

KNOWN_UNITS = {
    "drbuethpdl": "kbit/s",
    "drbpdcpsduvolumedl": "Mbit",
    "drbrlcsdutransmittedvolumedl": "kbit",
    "pmpdcpvoldldrb": "kbit",
    "nthpvoldl": "kbit",
}
"""Of counters whose names do not say, by `words.plain`."""
_CELL_NAMES = (
    r"cell ?name$",
    r"(e ?utran|nr|lte) ?cell( ?(fdd|tdd|du|cu))?$|lncel|^cell$",
    r"meas obj ldn|\b(ecgi|ncgi|cgi|eci|nci)\b",
    r"cell( id| no| number)?$",
)
_SITE_NAME = r"\b(site|e ?node ?b|g ?node ?b|enb|gnb|ne|erbs|lnbts|managed element)( name| id)?$"
_DOWN, _UP = r"\b(dl|downlink|pdsch)\b", r"\b(ul|uplink|pusch)\b"
_LTE = r"\b(lte|4g|e ?utran\w*|e ?node ?b|enb|lncel|lnbts|erbs)\b|^l "
_NR = r"\b(nr\w*|5g|g ?node ?b|gnb)\b"


def spaced(name: str) -> str:
    """A column's words. Runs of capitals are parted from the word after them, as in "UEThpDl"."""
    return " ".join(words_of(re.sub(r"(?<=[A-Z])(?=[A-Z][a-z]{2})", " ", name)))


def find_counter(table: Table, counter: Counter, given: Column | None) -> int | None:
    """The column that the user gave, where "none" is none; or else the only one that fits."""
    if given is not None:
        return None if str(given).strip().lower() == "none" else table.index(given, counter.key)
    words = dict(enumerate(map(spaced, table.names)))
    fits = [
        index
        for index, text in words.items()
        if re.search(counter.pattern, text)
        and not re.search(f"{counter.unless}|{_UP}", text)
        and not is_text(table, index)
    ]
    for better in (_DOWN, r"util|usage|\btot\b" if counter is PRB_USE else ""):
        fits = [index for index in fits if re.search(better, words[index])] or fits
    if len(fits) > 1:
        skip = "" if counter is VOLUME else ', or "none"'
        choices = " or ".join(map(table.label, fits))
        raise table.error(f"{choices} could be the {counter.label}. Give one as {option(counter.key)}{skip}.")
    return fits[0] if fits else None


def find_cell(table: Table, given: Sequence[Column]) -> list[int]:
    """The columns that name a cell. A mere number goes with its site."""
    if given:
        return [table.index(each, "cell") for each in given]
    words = list(map(spaced, table.names))
    for pattern in _CELL_NAMES:
        if found := [index for index, text in enumerate(words) if re.search(pattern, text)]:
            sites = [index for index, text in enumerate(words) if re.search(_SITE_NAME, text)]
            return sites[:1] * all(map(str.isdecimal, table.head[found[0]][:10])) + found[:1]
    raise table.error(f"no column plainly names the cell. Give {option('cell')}. {listed(table)}")


def is_lte(table: Table) -> bool:
    """Whether the columns' names speak of LTE, and not of NR."""
    words = list(map(spaced, table.names))
    return any(re.search(_LTE, each) for each in words) and not any(re.search(_NR, each) for each in words)


def names_prbs(name: str) -> bool:
    """Whether PRBs are one of a name's words."""
    return bool(re.search(_PRBS, spaced(name)))


def counts_prbs(name: str) -> bool:
    """Whether a column of PRB use is named as a number of PRBs."""
    return "used" in spaced(name) and not re.search(r"%|percent|pct|util|rate|ratio|share", name.lower())


def known_unit(name: str) -> str | None:
    """See `KNOWN_UNITS`."""
    return KNOWN_UNITS.get(plain(name))


def listed(table: Table) -> str:
    """The columns, for a message."""
    return f"There are {', '.join(map(table.label, range(min(len(table.names), 40))))}."
