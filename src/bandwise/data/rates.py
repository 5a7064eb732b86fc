"""The unit of a load: the one that a column's name states, and the bit/s that it stands for."""

import re

from bandwise.core.units import unit_factor
from bandwise.data.words import option, quoted, words_of

_PREFIXES = {"kilo": "k", "mega": "M", "giga": "G", "tera": "T"}
_UNIT = re.compile(
    r"(?<![^\W_])(?:(?P<prefix>kilo|mega|giga|tera|[kmgt]i?)[ _-]?)?(?P<base>bits?|bytes?|octets?|bps|b)"
    r"(?:(?:\s*/\s*|[ _]per[ _]|[ _](?=s(?:ec)?$))(?P<per>[a-z]+))?(?![^\W_]|/)",
    re.IGNORECASE,
)
# As in "Bytes (x1000)", "Bytes (M)" and "GB per UE", where the unit alone would give the wrong rate.
_SCALED = re.compile(
    r"thousand|[mb]illion|(?:\b|[x_])10{2,}(?:\b|_)|10\^|\b1e\d|(?<![a-z])per(?![a-z])|[)\]]\s*/|%|[ _(\[][kmg][)\]]?$",
    re.IGNORECASE,
)
# A transport block, a cell named B, and the width of a counter.
_NO_UNITS = re.compile(r"(?<![^\W_]|[(\[])(?:tb|b)(?![^\W_]|/)|\d[ -]bit\b", re.IGNORECASE)
_RATE_WORDS = {"rate", "bitrate", "brate", "throughput", "thp", "tput", "speed", "bandwidth"}


def traffic_unit_in(name: str) -> str | None:
    """The size or rate that a column's name holds, as in "Volume(MByte)", "rxBytes" or "bits_per_second"."""
    name = _NO_UNITS.sub(" ", re.sub(r"(?<=[a-z]{2})(?=[A-Z])", " ", name))
    for text in [*re.findall(r"[(\[]([^()\[\]]+)[)\]]", name)[::-1], name]:
        if found := list(_UNIT.finditer(text)):
            return None if _SCALED.search(name.replace(found[-1][0], " ")) else _spelt(found[-1])
    return None


def _spelt(match: re.Match[str]) -> str | None:
    prefix, per = match["prefix"] or "", match["per"]
    if per and (unit_factor(per, "time") is None or match["base"].lower() == "bps"):
        return None
    return _PREFIXES.get(prefix.lower(), prefix) + match["base"] + (f"/{per}" if per else "")


def is_rate(unit: str) -> bool:
    """Whether a unit is one of traffic for each unit of time, even if it could be bits or bytes."""
    return bool((match := _UNIT.fullmatch(unit)) and (match["per"] or match["base"].lower() == "bps"))


def is_volume(unit: str) -> bool:
    """Whether a unit is an amount of traffic, even if it could be bits or bytes."""
    return _UNIT.fullmatch(unit) is not None and not is_rate(unit)


def volume_bits(unit: str) -> float | None:
    """The bits in a unit of volume. `None` for the likes of "kb", which exports use for bytes as often as for bits."""
    return None if re.fullmatch("[kmgt]?b", unit) else float(unit_factor(unit, "size") or 0) or None


def unit_bps(unit: str | None, name: str, row_s: float, notes: list[str], *, cumulative: bool = False) -> float | None:
    """The bit/s that a value of 1 stands for, or `None`. `name` is the column's, if the unit came from the file."""
    if unit is None or not (is_rate(unit) or is_volume(unit)):
        return None
    bits = float(unit_factor(unit, "rate") or 0) if is_rate(unit) else volume_bits(unit)
    if not bits:
        doubt = "could be bits or bytes"
    elif is_rate(unit):
        if not cumulative:
            return bits
        doubt = "is a rate, but a running total is a volume"
    elif _RATE_WORDS & set(words_of(name)) and not cumulative and abs(row_s - 1) > 0.01:
        doubt = f"is a volume, but {quoted(name)} names a rate"
    else:
        return bits / row_s
    notes.append(
        f"The unit {quoted(unit)} {doubt}, so only the load's shape is used. "
        f'Give {option("unit")}, such as "kB", "kbit" or "kbit/s".'
    )
    return None
