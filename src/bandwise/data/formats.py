"""Opening a file by what it holds, whatever its name. Slow libraries are imported only when they are needed."""

import bz2
import gzip
import io
import lzma
import re
import zipfile
import zlib
from pathlib import Path
from typing import IO

import polars as pl

from bandwise.core.errors import InputError
from bandwise.data.counters import read_counters
from bandwise.data.delimited import HEAD_BYTES, read_delimited
from bandwise.data.nested import BETWEEN, read_json
from bandwise.data.table import LINE, MOST_COLUMNS, MOST_ROWS, READ_ERRORS, Table
from bandwise.data.words import quoted

MOST_BYTES = 4 << 30
MOST_UNPACKED_BYTES = 1 << 30
MOST_NESTED_BYTES = 256 << 20

_PACKERS = {b"\x1f\x8b": gzip, b"\xfd7zXZ": lzma} | {b"BZh%d1AY" % level: bz2 for level in range(1, 10)}
_ZIP, _OLD_EXCEL = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"
_CAPTURES = (b"\xa1\xb2\xc3\xd4", b"\xd4\xc3\xb2\xa1", b"\xa1\xb2\x3c\x4d", b"\x4d\x3c\xb2\xa1", b"\n\r\r\n")
_JSON = re.compile(BETWEEN.encode() + rb'(\{\s*["}]|\[\s*([\[\]{"]|[-+.\deE]+\s*,))')
_XML = re.compile(rb"<(\?xml|!|(\w+:)?meas(Collec|Data)File)")


def read_table(path: Path, separator: str | None = None, sheet: str | None = None) -> Table:
    """Delimited text, JSON, XML counters, Parquet, a workbook or a capture, perhaps compressed, as named columns."""
    if not path.is_file():
        raise InputError(f"{path}: {'it is not a file' if path.exists() else 'there is no such file'}. Check the path.")
    if path.stat().st_size > MOST_BYTES:
        raise InputError(f"{path}: it is over {MOST_BYTES >> 30} GiB, which is the limit. Cut it to the part you need.")
    try:
        with path.open("rb") as file:
            head = file.read(HEAD_BYTES)
        if head.startswith(_ZIP) and (periods := _counter_files(path)):
            return read_counters(path, periods)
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
        return _read_text(path, source, head, separator)
    content = source if isinstance(source, bytes) else source.read_bytes()
    if head.startswith(_CAPTURES):
        from bandwise.data.capture import read_capture

        return read_capture(path, content)
    from bandwise.data.spreadsheet import read_spreadsheet

    if head.startswith(_ZIP):
        with zipfile.ZipFile(io.BytesIO(content)) as workbook:
            _check_unpacked(path, sum(member.file_size for member in workbook.infolist()))
    return read_spreadsheet(path, content, sheet)


def _read_text(path: Path, source: Path | bytes, head: bytes, separator: str | None) -> Table:
    start = head[:4096].replace(b"\0", b"").lstrip(b"\xef\xbb\xbf\xfe\xff \t\r\n")  # in UTF-8 or UTF-16
    if not (_JSON.match(start) or _XML.match(start)):
        return read_delimited(path, source, head, separator)
    _check_nested(path, len(source) if isinstance(source, bytes) else source.stat().st_size)
    content = source if isinstance(source, bytes) else source.read_bytes()
    return read_counters(path, [content]) if _XML.match(start) else read_json(path, content)


def _unpacked(path: Path, head: bytes) -> Path | bytes:
    """The bytes inside a compressed file, or the path of one that is not."""
    for mark, packer in _PACKERS.items():
        if head.startswith(mark):
            with packer.open(path) as file:
                return _read_within_limit(path, file)
    if head.startswith(_ZIP):
        with zipfile.ZipFile(path) as archive:
            names = _members(archive)
            if len(names) == 1:
                with archive.open(names[0]) as file:
                    return _read_within_limit(path, file)
            if not {"[Content_Types].xml", "mimetype"} & set(names):
                raise InputError(f"{path}: the archive holds {len(names)} files. Unpack it and give one of them.")
    return path


def _counter_files(path: Path) -> list[bytes]:
    """The files in a zip that holds only XML, since a base station writes one for each period. Else none."""
    with zipfile.ZipFile(path) as archive:
        names, contents, size = _members(archive), [], 0
        if "[Content_Types].xml" in names or not all(name.lower().endswith((".xml", ".xml.gz")) for name in names):
            return []
        for name in names:
            with archive.open(name) as file:
                reader = gzip.GzipFile(fileobj=file) if name.lower().endswith(".gz") else file
                contents.append(reader.read(MOST_NESTED_BYTES + 1 - size))
            size += len(contents[-1])
            _check_nested(path, size)
    return contents


def _members(archive: zipfile.ZipFile) -> list[str]:
    return [name for name in archive.namelist() if not name.endswith("/") and "__MACOSX" not in name]


def _check_nested(path: Path, size: int) -> None:
    if size > MOST_NESTED_BYTES:
        limit = f"{MOST_NESTED_BYTES >> 20} MiB"
        raise InputError(
            f"{path}: it holds over {limit} of JSON or XML, which is the limit. Cut it, or give it as CSV."
        )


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
