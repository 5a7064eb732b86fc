"""Which columns hold the times, the values and the names of cells, when the user has not said."""

import re
from itertools import islice
from typing import NamedTuple

from bandwise.data.clock import COMPACT_DATE
from bandwise.data.options import ReadOptions
from bandwise.data.table import Table
from bandwise.data.words import MISSING, is_figure, option, plain, words_of

_TIME_WORDS = {
    "time",
    "timestamp",
    "datetime",
    "date",
    "ts",
    "t",
    "epoch",
    "elapsed",
    "seconds",
    "hour",
    "minute",
    "start",
}
_INTERVAL_WORDS = {"delta", "gap", "interarrival", "inter", "iat", "duration", "diff", "granularity"}
_SIZE_NAMES = re.compile(r"(frame|packet|pkt|ip|tb)?(len|length|size|bytes|bits)(b|bytes|bits)?")
_CHANNEL_WORDS = {"cqi", "snr", "sinr"}
_LABEL_WORDS = {
    *("cell", "cellid", "eci", "nci", "pci", "cgi", "site", "sector", "square", "grid", "band", "carrier"),
    *("enb", "gnb", "enodeb", "gnodeb", "node", "ne", "object", "operator", "country", "id", "name"),
    *("imsi", "rnti", "ue", "user", "slice", "direction", "dir", "link"),
}
# Beside one of those, these words make a column a measurement, as in "Ave RRC Connected UE" or "PRBs per slice".
_AMOUNT_WORDS = {
    *("ave", "avg", "average", "mean", "max", "maximum", "min", "minimum", "peak", "total", "sum", "per"),
    *("count", "num", "nof", "of", "active", "connected", "attached", "rrc"),
}
DOWNLINK, UPLINK = {"dl", "downlink"}, {"ul", "uplink"}
_DATE = r"\d{1,4}[-/.](\d\d?|[^\W\d]{3,9})[-/.]\d{1,4}|\d\d? [A-Za-z]{3,9}\.? \d\d+|[A-Za-z]{3,9}\.? +\d\d?,? \d\d+"
_ADDRESS = r"\d+(\.\d+){3}(:\d+)?|(?i:[0-9a-f:]*::[0-9a-f:]*|([0-9a-f]+:){7}[0-9a-f]+)"
_TIME_OF_DAY = r"\d{1,5}:\d\d(:\d\d)?([.,]\d+)?( ?[AaPp][Mm])?( ?- ?\d\d?:\d\d)?"


class Columns(NamedTuple):
    """The columns to read, by position."""

    value: int | None
    """`None` if all packets have the size that the user gave."""
    time: int | None
    """Times or intervals. `None` if the rows are a fixed step apart."""
    time_of_day: int | None
    """The rest of the time, if `time` holds only the date."""
    minute: int | None
    """The minutes, if `time_of_day` holds only the hour."""


def choose_columns(table: Table, source: ReadOptions) -> Columns:
    """The columns that the user named, and for the rest the only ones that fit."""
    time = time_of_day = None
    if source.gap is not None:
        time = table.index(source.gap, "gap")
    elif source.step_s is None:
        time = _time_column(table, source) if source.time is None else table.index(source.time, "time")
        if not (source.time_format and not re.search("%[dFD].*%[HIT]", source.time_format)):
            time, time_of_day = _with_other_half(table, time)
        elif not re.search("%[HITRXcs]", source.time_format) and _with_other_half(table, time)[1] is not None:
            raise table.error(
                f'the time of day has a column too. Give both in {option("time_format")}, as in "%d/%m/%Y %H:%M".'
            )
    names = [plain(name) for name in table.names]
    minutes = (index for index, name in enumerate(names) if name in ("min", "minute", "minid", "minuteid"))
    minute = next(minutes, None) if time_of_day is not None and _all(table, time_of_day, r"\d+") else None
    taken = {time, time_of_day, minute, *table.conditions(source.where)}
    if source.packet_bits:
        return Columns(None, time, time_of_day, minute)
    value = _value_column(table, source, taken) if source.value is None else table.index(source.value, "value")
    if value in (time, time_of_day):
        raise table.error(
            f"{table.label(value)} holds the times. Choose another column as {option('value')}{_or_size(source)}."
        )
    two_numbers = table.names == ["", ""] and all(_all(table, index, r"-?\d+") for index in (0, 1))
    if two_numbers and (table.separator, source.separator, time, value) == (",", None, None, 0):
        raise table.error(
            f'its commas could part columns or mark decimals. Give {option("separator")}: "," or, for decimals, ";".'
        )
    return Columns(value, time, time_of_day, minute)


def is_label(table: Table, index: int) -> bool:
    """Whether a column's name says that it tells cells, UEs or directions apart."""
    words = words_of(table.names[index])
    named = bool(words) and (words[-1] in _LABEL_WORDS or plain(table.names[index]) in _LABEL_WORDS)
    return named or (bool(_LABEL_WORDS & set(words)) and bool({"code", "no", "number", "index"} & set(words)))


def names_series(table: Table, index: int) -> bool:
    """Whether a column is a label, and not an amount that is named like one."""
    words = set(words_of(table.names[index]))
    heading = "direction" in words and len(set(_cells(table, index))) > 2
    return is_label(table, index) and (not (words & _AMOUNT_WORDS or heading) or is_text(table, index))


def is_link_direction(table: Table, index: int) -> bool:
    """Whether a column says of each row that it is downlink or uplink."""
    return _all(table, index, f"(?i:{'|'.join(sorted(DOWNLINK | UPLINK))})")


def is_address(table: Table, index: int) -> bool:
    """Whether a column holds IP addresses."""
    return _all(table, index, _ADDRESS)


def is_text(table: Table, index: int) -> bool:
    """Whether a column holds words or addresses, and not quantities or times."""
    cells = _cells(table, index)
    return is_address(table, index) or 2 * sum(map(is_figure, cells)) < len(cells)


def _cells(table: Table, index: int) -> list[str]:
    """Some of a column's values. The last of a short file may be a footer."""
    cells = list(islice((cell for cell in table.head[index] if cell.lower() not in MISSING), 60))
    return cells[: max(len(cells) * 3 // 4, 1)]


def _all(table: Table, index: int, pattern: str) -> bool:
    """Whether nearly all of a column's first values fit a pattern."""
    cells = _cells(table, index)
    return bool(cells) and sum(re.fullmatch(pattern, cell) is not None for cell in cells) >= 0.8 * len(cells)


def _time_rank(table: Table, index: int) -> int:
    """A score for how likely a column is to hold the times. 0 means that it cannot."""
    words = set(words_of(table.names[index]))
    named = bool(words & _TIME_WORDS)
    if words & _INTERVAL_WORDS or not _cells(table, index):
        return 0
    if _all(table, index, rf"(\w+,? )?({_DATE}|\d{{8}}|[A-Za-z]{{3}} +\d\d?)[ _T,]+\d\d?[:.]\d\d.*"):
        return 5
    if _all(table, index, rf"{_DATE}|{_TIME_OF_DAY}") or (named and _all(table, index, COMPACT_DATE)):
        return 4 if len(set(_cells(table, index))) > 1 or named else 1
    if is_text(table, index):
        return 0
    unix = _all(table, index, r"1\d{9}(\d{3}){0,3}([.,]\d+)?")
    if named:
        return 2 + (unix or words <= _TIME_WORDS | {"s", "ms", "us", "ns"})
    rising = not words and _all(table, index, r"\d+\.\d+") and _never_falls(_cells(table, index), 6)
    return int((unix or (rising and index == 0 and len(table.names) > 1)) and not is_label(table, index))


def _never_falls(cells: list[str], least: int = 3) -> bool:
    numbers = [float(cell) for cell in cells if re.fullmatch(r"\d+(\.\d+)?", cell)]
    return len(numbers) >= least and numbers == sorted(numbers) and numbers[0] < numbers[-1]


def _time_column(table: Table, source: ReadOptions) -> int:
    if table.usual_time is not None:
        return table.usual_time
    ranks = [_time_rank(table, index) for index in range(len(table.names))]
    if source.packet_bits and len(ranks) == 1 and _never_falls(table.head[0]):
        return 0
    if max(ranks) == 0:
        alone = source.kind == "packets" and len(ranks) == 1 and not source.packet_bits
        size = f' If it holds times alone, as a Mahimahi trace does, give {option("size")}, such as "1500 B".' * alone
        raise table.error(
            f"no column is plainly the time. Give {option('time')}, or {option('gap')} for a column of intervals, "
            f"or {option('step')} if the rows are evenly spaced. {_listed(table, list(range(len(ranks))))}{size}"
        )
    return ranks.index(max(ranks))


def _with_other_half(table: Table, time: int) -> tuple[int, int | None]:
    """The date and the time of day, when an export keeps them in two columns."""
    nearest = sorted(range(len(table.names)), key=lambda index: abs(index - time - 0.1))

    def is_date(index: int) -> bool:
        return _all(table, index, rf"({_DATE}|(19|20)\d{{6}})( 00:00:00)?")

    def is_time_of_day(index: int) -> bool:
        words = set(words_of(table.names[index]))
        hours = bool(words) and words <= {"hour", "hr", "of", "day", "id"} and _all(table, index, r"[012]?\d")
        return hours or (_all(table, index, _TIME_OF_DAY) and not words & _INTERVAL_WORDS)

    if is_date(time):
        return time, next(filter(is_time_of_day, nearest), None)
    date = next(filter(is_date, nearest), None) if is_time_of_day(time) else None
    return (time, None) if date is None else (date, time)


def _value_column(table: Table, source: ReadOptions, taken: set[int | None]) -> int:
    if table.usual_value is not None:
        return table.usual_value
    free = [index for index in range(len(table.names)) if index not in taken]
    numeric = [index for index in free if _cells(table, index) and not is_text(table, index)]
    if source.kind == "packets":
        likely = [index for index in numeric if _SIZE_NAMES.fullmatch(plain(table.names[index]))]
    elif source.kind == "channel":
        likely = [index for index in free if _CHANNEL_WORDS & set(words_of(table.names[index]))]
    else:
        likely = []
    others = [index for index in numeric if not is_label(table, index) and _time_rank(table, index) < 3]
    choices = likely or others or numeric
    if len(choices) == 1 and (likely or others):
        return choices[0]
    problem = "several columns could hold" if len(choices) > 1 else "no column plainly holds"
    fix = f"Choose one as {option('value')}{_or_size(source)}."
    raise table.error(f"{problem} the values. {fix} {_listed(table, choices or free)}".strip())


def _or_size(source: ReadOptions) -> str:
    return f', or give every packet one {option("size")}, such as "1500 B"' if source.kind == "packets" else ""


def _listed(table: Table, columns: list[int]) -> str:
    shown = ", ".join(table.label(index) for index in columns[:40]) + (", ..." if len(columns) > 40 else "")
    return f"There {'is' if len(columns) == 1 else 'are'} {shown}." if columns else ""
