"""Quantities as people write them ("20 MHz"), converted once to base units.

The table is closed on purpose: general unit libraries read "1,5 ms" as 15 ms.
"""

import re
from decimal import Decimal
from typing import Literal

from bandwise.core.errors import InputError

Kind = Literal["time", "frequency", "size", "rate", "distance", "speed", "power", "gain", "angle"]

DAY_S = 86_400.0


def _prefixed(*spellings: str, factor: int = 1) -> dict[str, Decimal]:
    prefixes = {"": 1, "k": 10**3, "M": 10**6, "G": 10**9, "T": 10**12}
    return {prefix + unit: Decimal(scale * factor) for unit in spellings for prefix, scale in prefixes.items()}


def _spelt(*rows: tuple[str, str]) -> dict[str, Decimal]:
    return {unit: Decimal(factor) for spellings, factor in rows for unit in spellings.split()}


UNITS: dict[Kind, dict[str, Decimal]] = {
    "time": _spelt(
        ("ns", "1e-9"),
        ("us \u00b5s \u03bcs usec microsecond microseconds", "1e-6"),
        ("ms msec millisecond milliseconds", "1e-3"),
        ("s sec secs second seconds", "1"),
        ("min mins minute minutes", "60"),
        ("h hr hour hours", "3600"),
        ("d day days", "86400"),
    ),
    "frequency": _prefixed("Hz"),
    "size": _prefixed("B", "byte", "bytes", "octet", "octets", factor=8)
    | _prefixed("bit", "bits", "b")
    | {f"{prefix}iB": Decimal(8 * 1024**power) for power, prefix in enumerate("KMGT", 1)}
    | _spelt(("KB", "8000"), ("Kb", "1000")),
    "rate": _prefixed("bit/s", "bits/s", "bps", "b/s", "bit/sec", "bits/sec")
    | _prefixed("B/s", "Bps", "byte/s", "bytes/s", "bytes/sec", factor=8)
    | _spelt(("Kbps Kb/s", "1000"), ("KB/s KBps", "8000")),
    "distance": _spelt(("m", "1"), ("km", "1000")),
    "speed": dict.fromkeys(("km/h", "kmh", "kph"), 1 / Decimal("3.6")) | _spelt(("m/s", "1")),
    "power": _spelt(("dBm", "1")),
    "gain": _spelt(("dB dBi", "1")),
    "angle": _spelt(("deg degree degrees \u00b0", "1")),
}
EXAMPLES: dict[Kind, str] = {
    "time": "5 ms",
    "frequency": "20 MHz",
    "size": "1500 B",
    "rate": "10 Mbit/s",
    "distance": "200 m",
    "speed": "3 km/h",
    "power": "44 dBm",
    "gain": "9 dB",
    "angle": "102 deg",
}
_WRITTEN_WITH: dict[Kind, tuple[str, ...]] = {
    "time": ("s", "ms", "us"),
    "frequency": ("GHz", "MHz", "kHz", "Hz"),
    "size": ("MB", "B", "bit"),
    "rate": ("Gbit/s", "Mbit/s", "kbit/s", "bit/s"),
    "distance": ("m",),
    "speed": ("km/h", "m/s"),
    "power": ("dBm",),
    "gain": ("dB",),
    "angle": ("deg",),
}
_QUANTITY = re.compile(r"\s*([+-]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]{1,3})?)\s*(.*?)\s*", re.DOTALL)


def unit_factor(unit: str, kind: Kind) -> Decimal | None:
    """Base units in one `unit`. Letter case is forgiven unless it alone tells bits from bytes."""
    table = UNITS[kind]
    if unit in table:
        return table[unit]
    if unit.lower().endswith("bps") and "B" not in unit:
        table = {name: factor for name, factor in table.items() if "B" not in name}
    factors = {factor for name, factor in table.items() if name.lower() == unit.lower()}
    if not factors and kind == "rate":
        size, _, time = unit.partition("/")
        bits, seconds = unit_factor(size, "size"), unit_factor(time, "time")
        return bits / seconds if bits and seconds else None
    return factors.pop() if len(factors) == 1 else None


def parse_quantity(text: object, kind: Kind) -> float:
    """The value in base units: s, Hz, bit, bit/s, m, m/s, dBm, dB or degrees. Errors continue "KEY = VALUE ..."."""
    mend = f'Give {_one(kind)}, such as "{EXAMPLES[kind]}".'
    if re.search(r"\d,\d", str(text)):
        raise InputError(f"has a comma, which could mark decimals or thousands. Use a full stop. {mend}")
    match = _QUANTITY.fullmatch(str(text))
    if not match:
        raise InputError(f"is not a number with a unit. {mend}")
    number, unit = match.groups()
    if not unit:
        raise InputError(f"has no unit. {mend}")
    factor = unit_factor(unit, kind)
    if factor is not None:
        return float(Decimal(number) * factor)
    if unit.lower() in map(str.lower, UNITS[kind]):
        raise InputError(f"could be bits or bytes. Write bit or B. {mend}")
    other = next((other for other in UNITS if unit_factor(unit, other) is not None), None)
    raise InputError(f"is {_one(other)}. {mend}" if other else f'has the unknown unit "{unit}". {mend}')


def _one(kind: Kind) -> str:
    return f"an {kind}" if kind == "angle" else f"a {kind}"


def format_quantity(value: float, kind: Kind) -> str:
    """Readable text that `parse_quantity` reads back as exactly `value`."""
    units = _WRITTEN_WITH[kind]
    for unit in units:
        number = value / float(UNITS[kind][unit])
        text = f"{number:.12g} {unit}"
        if (abs(number) >= 1 or unit == units[-1]) and parse_quantity(text, kind) == value:
            return text
    return f"{value!r} {next(unit for unit, factor in UNITS[kind].items() if factor == 1)}"


def rough_quantity(value: float, kind: Kind) -> str:
    """The same to three significant digits."""
    return format_quantity(float(f"{value:.3g}"), kind)
