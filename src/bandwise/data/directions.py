"""Noticing that a packet trace holds more than one direction, and asking which to replay."""

from typing import NamedTuple

import polars as pl

from bandwise.core.words import counted
from bandwise.data.columns import DOWNLINK, UPLINK, is_address
from bandwise.data.options import ReadOptions
from bandwise.data.table import Table
from bandwise.data.words import MISSING, option, plain, where_options, words_of

_SENDER = {"source", "src", "sender", "from", "saddr", "srcip", "srcaddr", "sourceip", "ipsrc", "orig"}
_RECEIVER = {"destination", "dst", "dest", "receiver", "to", "daddr", "dstip", "dstaddr", "destinationip", "ipdst"}
_BESIDE_ENDS = {"ip", "addr", "address", "host", "node", "id", "name", "mac", "eth", "wlan", "port", "udp", "tcp"}
_DOWN = DOWNLINK | {"down", "download", "downstream"}
_UP = UPLINK | {"up", "upload", "upstream"}
# These depend on where the capture was made, so none of them is suggested as the downlink.
_IN = {"rx", "in", "inbound", "incoming", "ingress", "received", "receive", "recv"}
_OUT = {"tx", "out", "outbound", "outgoing", "egress", "sent", "send"}
_MOST_LISTED = 5


class Directions(NamedTuple):
    """The columns that show which way a packet goes, by position."""

    marks: tuple[int, ...] = ()
    """Columns that name the direction."""
    sender: int | None = None
    receiver: int | None = None
    tunnel_ends: tuple[int, ...] = ()

    @property
    def columns(self) -> list[int]:
        """All of them."""
        return [index for index in (*self.marks, self.sender, self.receiver, *self.tunnel_ends) if index is not None]


def find_directions(table: Table, source: ReadOptions, taken: set[int | None]) -> Directions:
    """The columns that must be read to know that the rows have one direction. `taken` are the times and sizes."""
    if source.kind != "packets" or source.combine:
        return Directions()
    free = sorted(set(range(len(table.names))) - taken, key=lambda index: (not any(table.head[index]), index))
    marks = tuple(index for index in free if _names_direction(table, index))
    ports = [index for index in free if plain(table.names[index]).endswith("port")]
    hosts = [index for index in free if index not in ports]
    sender, receiver = _end(table, hosts, _SENDER), _end(table, hosts, _RECEIVER)
    addresses = [index for index in free if is_address(table, index)]
    if (sender is None or receiver is None) and len(addresses) > 1:
        sender, receiver = addresses[:2]
    if ports and sender is not None and receiver is not None and _same_hosts(table, sender, receiver):
        # On a loopback interface only the ports tell the two ends apart.
        sender, receiver = _end(table, ports, _SENDER), _end(table, ports, _RECEIVER)
    if {sender, receiver} & {table.index(column, "where") for column in source.where}:
        return Directions(marks)
    tunnel_ends = tuple(index for index in free if table.names[index] in ("tunnel_source", "tunnel_destination"))
    return Directions(marks, sender, receiver, tunnel_ends)


def direction_question(table: Table, found: Directions, rows: pl.DataFrame, sizes: pl.Series, unit: str) -> str | None:
    """What to ask the user, unless the rows clearly have only one direction."""

    def choices(index: int) -> pl.DataFrame:
        return _totals(rows[str(index)], sizes)

    def asked(problem: str, offered: dict[int, pl.DataFrame]) -> str:
        lines = [
            f"  {counted(count, 'packet')}, {size:,.12g} {unit}: {where_options(table.key(index), name)}"
            for index, totals in offered.items()
            # Data packets are larger than the acknowledgements that answer them, and come first.
            for name, count, size in sorted(totals.head(_MOST_LISTED).rows(), key=lambda row: -row[2] / row[1])
        ]
        every_row = f'To replay every row as downlink, give {option("combine")} as "sum".'
        return "\n".join(
            [f"{problem} Keep the downlink, which the UE receives, with {option('where')}:", *lines, every_row]
        )

    for index in found.marks:
        if not _is_constant(rows[str(index)]) and (totals := choices(index)).height > 1:
            listed = ", ".join(
                f"{name} ({counted(count, 'packet')})"
                for name, count, _ in totals.head(_MOST_LISTED).sort("name").rows()
            )
            down = totals.filter(pl.col("name").str.to_lowercase().is_in(_DOWN))
            return asked(f"it holds several directions: {listed}.", {index: down if down.height else totals})
    ends = [index for index in (found.sender, found.receiver) if index is not None]
    if not ends or any(_is_constant(rows[str(index)]) for index in ends):
        return None
    hosts = {index: choices(index) for index in ends}
    if any(totals.height < 2 for totals in hosts.values()):
        return None
    senders, receivers = hosts[ends[0]]["name"], hosts[ends[-1]]["name"]
    if len(ends) == 2 and senders.is_in(receivers.implode()).any():
        offered = {ends[0]: hosts[ends[0]]} if len(senders) == len(receivers) == 2 else hosts
        return asked("it holds both directions, since some addresses both send and receive.", offered)
    if found.marks or any(_is_constant(rows[str(index)]) for index in found.tunnel_ends):
        return None
    return asked("its packets pass between several addresses, so it may hold both directions.", hosts)


def _names_direction(table: Table, index: int) -> bool:
    words, cells = set(words_of(table.names[index])), {cell.lower() for cell in table.head[index]} - MISSING
    if words & {"direction", "dir"} or plain(table.names[index]) in ("dlul", "uldl", "txrx", "rxtx"):
        return True
    flag = bool(words & (_DOWN | _UP | _IN | _OUT)) and cells <= {"0", "1", "true", "false"}
    return bool(cells) and (cells <= _DOWN | _UP | _IN | _OUT or (flag and len(words - {"is"}) == 1))


def _end(table: Table, columns: list[int], side: set[str]) -> int | None:
    """The column that is named for one end of a packet's path. One that holds IP addresses comes first."""
    words = {index: set(words_of(table.names[index].removesuffix("port"))) for index in columns}
    named = [index for index in columns if words[index] & side]
    addresses = (index for index in named if is_address(table, index))
    return next(addresses, next((index for index in named if words[index] <= side | _BESIDE_ENDS), None))


def _same_hosts(table: Table, sender: int, receiver: int) -> bool:
    return any(table.head[sender]) and table.head[sender] == table.head[receiver]


def _is_constant(cells: pl.Series) -> bool:
    return cells.dtype.is_nested() or (cells[0] is not None and bool(cells.eq_missing(cells[0]).all()))


def _totals(cells: pl.Series, sizes: pl.Series) -> pl.DataFrame:
    """The name, packets and total size of each value in a column, largest first."""
    name = pl.col("name").cast(pl.String).str.strip_chars(' \t"')
    spelt = pl.DataFrame({"name": cells, "size": sizes}).group_by("name").agg(pl.len(), pl.sum("size"))
    spelt = spelt.with_columns(name).filter(~name.str.to_lowercase().is_in(MISSING))
    totals = spelt.group_by(name.str.to_lowercase().alias("key")).agg(pl.min("name"), pl.sum("len", "size"))
    return totals.drop("key").sort("size", "name", descending=(True, False))
