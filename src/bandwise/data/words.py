"""Words in files and in messages: what a cell or a column's name says, and how options are named."""

import re
import shlex
import unicodedata
from pathlib import Path

import numpy as np
import tomli_w

from bandwise.core.units import Kind, unit_factor

_BLANKS = ("", "-", "--", "---", "\u2013", "\u2014", "?", ".", "/")
_ABSENCES = ("na", "n/a", "n.a.", "nan", "-nan", "nat", "null", "nil", "none", "missing", "\\n", "<na>")
_SPREADSHEET_ERRORS = ("#n/a", "#na", "#nv", "#div/0!", "#value!", "#ref!", "#num!", "#name?", "#null!")
MISSING = frozenset(_BLANKS + _ABSENCES + _SPREADSHEET_ERRORS)
MOST_NAME_LETTERS = 1000
COMMENT_MARKS = ("#", "%", "//", "```")

_MONTH_OR_DAY = "jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec|mon|tue|wed|thu|fri|sat|sun"
# A number, perhaps with a unit after it, or a date. Names such as "5G traffic" and "5QI" are neither.
_FIGURE = re.compile(
    rf"[-+\u2212]?[.,]?\d[\d.,' \u00a0\u202f]*(e[-+]?\d+)?\s*(%|dbm?|[kmg]?i?b(it|ps|ytes?)?(/s)?|[mun]?s)?"
    rf"|\d+[-/.:]\d.*|\d{{8}}[t_ ]\d.*|(\d+[-/. ]+)?(({_MONTH_OR_DAY})[a-z]*[-/., ]+)+\d.*\d.*",
    re.IGNORECASE,
)


def option(key: str) -> str:
    """An option as a scenario table and as the command spell it."""
    return f"{key} (--{key.replace('_', '-')})"


def quoted(text: object, most: int = 60) -> str:
    """A user's text for a message: in quotes, short, and free of control characters."""
    shown = "".join(letter if letter.isprintable() else "?" for letter in str(text)[: most + 1])
    return f'"{shown[:most]}..."' if len(shown) > most else f'"{shown}"'


def in_full(name: object) -> str:
    """A name for a message, in quotes and whole, since the user may paste it into an option."""
    return quoted(name, MOST_NAME_LETTERS)


def where_options(column: str | int, value: str) -> str:
    """One condition, ready to paste into a command and into a scenario."""
    text = in_full(f"{column}={value}")[1:-1]
    argument = shlex.quote(text) if re.search(r'["$`\\!]', text) else f'"{text}"'
    return f"--where {argument} or where = {inline_toml({str(column): in_full(value)[1:-1]})}"


def inline_toml(value: object) -> str:
    """A value as TOML on one line, where `tomli_w` would spread tables and lists over several."""
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(inline_toml, value))}]"
    if not isinstance(value, dict):
        plain = value.item() if isinstance(value, np.generic) else str(value) if isinstance(value, Path) else value
        return tomli_w.dumps({"key": plain}).removeprefix("key = ").strip()
    pairs = (
        f"{key if re.fullmatch(r'[A-Za-z0-9_-]+', str(key)) else inline_toml(str(key))} = {inline_toml(item)}"
        for key, item in value.items()
    )
    return f"{{ {', '.join(pairs)} }}"


def is_figure(cell: str) -> bool:
    """Whether a cell holds a number, date or time."""
    return len(cell) < 100 and _FIGURE.fullmatch(cell) is not None


def is_word(cell: str) -> bool:
    """Whether a cell holds text that is neither a figure nor a mark for a missing value."""
    return cell.lower() not in MISSING and not is_figure(cell)


def folded(text: str) -> str:
    """Text without its letter case, and in one of Unicode's several spellings."""
    return unicodedata.normalize("NFKC", text).lower()


def words_of(name: str) -> list[str]:
    """The words of a column's name in lower case: "CellID" and "cell_id" both give cell and id."""
    return re.findall(r"[^\W_]+", folded(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name)))


def plain(name: str) -> str:
    """A name without its letter case, spaces and punctuation."""
    return "".join(words_of(name))


def unit_in(name: str, kind: Kind) -> str | None:
    """The unit that a column's name ends with or holds in brackets, as in "time_ms" or "Volume (MB)"."""
    candidates = re.findall(r"[(\[]\s*(?:in )?([^()\[\]]+?)\s*[)\]]", name)
    # "Time of day" is not in days, and a lone "b" after a name is as often bytes as bits.
    if not re.search(r"(?i:of.?)(?i:day|hour|week)$|[\s_.]b$", name):
        candidates += re.split(r"[\s_.]+", name.strip())[-1:] + re.findall(r"[a-z]([A-Z][a-z]+)$", name)
    return next((unit for unit in candidates if unit_factor(unit, kind) is not None), None)


def bare(name: str) -> str:
    """A plain name without the unit in brackets that follows it."""
    return plain(folded(name).replace("[", "(").partition("(")[0])


def spoken(duration_s: float) -> str:
    """A duration in the unit that suits it."""
    for unit, size_s, least_s in (("days", 86_400, 172_800), ("h", 3600, 3600), ("min", 60, 120), ("s", 1, 1)):
        if duration_s >= least_s:
            return f"{duration_s / size_s:.4g} {unit}"
    return f"{duration_s * 1e3:.4g} ms"
