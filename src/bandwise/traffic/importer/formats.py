"""Opening a file by what it holds, whatever its name. Each format's library is imported only when it is needed."""

import bz2
import gzip
import io
import lzma
import zipfile
import zlib
from pathlib import Path
from typing import IO

import polars as pl

from bandwise.core.errors import InputError
from bandwise.traffic.importer.delimited import HEAD_BYTES, read_delimited
from bandwise.traffic.importer.table import LINE, MOST_COLUMNS, MOST_ROWS, READ_ERRORS, Table
from bandwise.traffic.importer.words import quoted

MOST_BYTES = 4 << 30
MOST_UNPACKED_BYTES = 1 << 30

_PACKERS = {b"\x1f\x8b": gzip, b"BZh91AY": bz2, b"\xfd7zXZ": lzma}
_ZIP, _OLD_EXCEL = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"
_CAPTURES = (b"\xa1\xb2\xc3\xd4", b"\xd4\xc3\xb2\xa1", b"\xa1\xb2\x3c\x4d", b"\x4d\x3c\xb2\xa1", b"\n\r\r\n")


def read_table(path: Path, separator: str | None = None, sheet: str | None = None) -> Table:
    """Delimited text, Parquet, a workbook or a packet capture, perhaps compressed, as named columns."""
    if not path.is_file():
        raise InputError(f"{path}: {'it is not a file' if path.exists() else 'there is no such file'}. Check the path.")
    if path.stat().st_size > MOST_BYTES:
        raise InputError(f"{path}: it is over {MOST_BYTES >> 30} GiB, which is the limit. Cut it to the part you need.")
    try:
        with path.open("rb") as file:
            head = file.read(HEAD_BYTES)
        source = _unpacked(path, head)
        return _open(path, source, source[:HEAD_BYTES] if isinstance(source, bytes) else head, separator, sheet)
    except PermissionError:
        raise InputError(f"{path}: you have no permission to read it.") from None
    except (OSError, EOFError, RuntimeError, zipfile.BadZipFile, zlib.error, lzma.LZMAError) as error:
        raise InputError(f"{path}: it is damaged or cut short: {quoted(error)}. Copy or export it again.") from None


def _open(path: Path, source: Path | bytes, head: bytes, separator: str | None, sheet: str | None) -> Table:
    if not head.strip():
        raise InputError(f"{path}: it is empty. Export it again.")
    if head.startswith(b"PAR1"):
        return _read_parquet(path, source)
    if not head.startswith((_ZIP, _OLD_EXCEL, *_CAPTURES)):
        return read_delimited(path, source, head, separator)
    content = source if isinstance(source, bytes) else source.read_bytes()
    if head.startswith(_CAPTURES):
        from bandwise.traffic.importer.capture import read_capture

        return read_capture(path, content)
    from bandwise.traffic.importer.spreadsheet import read_spreadsheet

    if head.startswith(_ZIP):
        with zipfile.ZipFile(io.BytesIO(content)) as workbook:
            _check_unpacked(path, sum(member.file_size for member in workbook.infolist()))
    return read_spreadsheet(path, content, sheet)


def _unpacked(path: Path, head: bytes) -> Path | bytes:
    """The bytes inside a compressed file, or the path of one that is not."""
    for mark, packer in _PACKERS.items():
        if head.startswith(mark):
            with packer.open(path) as file:
                return _read_within_limit(path, file)
    if head.startswith(_ZIP):
        with zipfile.ZipFile(path) as archive:
            names = [name for name in archive.namelist() if not name.endswith("/") and "__MACOSX" not in name]
            if len(names) == 1:
                with archive.open(names[0]) as file:
                    return _read_within_limit(path, file)
            if not {"[Content_Types].xml", "mimetype"} & set(names):
                raise InputError(f"{path}: the archive holds {len(names)} files. Unpack it and give one of them.")
    return path


def _read_within_limit(path: Path, file: IO[bytes]) -> bytes:
    content = io.BytesIO()
    while part := file.read(1 << 24):
        _check_unpacked(path, content.tell() + len(part))
        content.write(part)
    return content.getvalue()


def _check_unpacked(path: Path, size: int) -> None:
    if size > MOST_UNPACKED_BYTES:
        limit = f"{MOST_UNPACKED_BYTES >> 30} GiB"
        raise InputError(f"{path}: it unpacks to over {limit}, which is the limit. Give it as plain CSV or Parquet.")


def _read_parquet(path: Path, source: Path | bytes) -> Table:
    try:
        rows = pl.scan_parquet(source, glob=False, hive_partitioning=False)
        names = rows.collect_schema().names()
        count = rows.select(pl.len()).collect().item()
    except READ_ERRORS as error:
        raise InputError(f"{path}: it cannot be read as Parquet: {quoted(error)}. Export it again.") from None
    if count > MOST_ROWS or len(names) > MOST_COLUMNS:
        raise InputError(f"{path}: it is over the limit of {MOST_ROWS:,} rows and {MOST_COLUMNS:,} columns. Cut it.")
    body = rows.select(pl.nth(index).alias(str(index)) for index in range(len(names))).with_row_index(LINE, 1)
    return Table(path, "Parquet", [name.strip() for name in names], body.cast({pl.Categorical: pl.String}))
