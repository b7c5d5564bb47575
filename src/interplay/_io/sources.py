"""A file with its reading options, and the choice of the reader for its format."""

import bz2
import gzip
import io
import lzma
import os
import re
import sys
import zipfile
import zlib
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

from interplay._errors import InputError
from interplay._io.columns import Dialect
from interplay._io.header import Hints
from interplay._io.plaintext import delimited
from interplay._io.plaintext.decoding import to_utf8
from interplay._io.tables import RawTable
from interplay._progress import listener

MOST_TEXT_BYTES_HELD = 400_000_000
MOST_UNZIPPED_BYTES = 1_000_000_000
_PARQUET_MARK, _ZIP_MARK, _XLS_MARK = b"PAR1", b"PK\x03\x04", b"\xd0\xcf\x11\xe0"
_COMPRESSIONS: dict[bytes, Any] = {rb"\x1f\x8b": gzip, rb"BZh\d1AY&SY": bz2, rb"\xfd7zXZ": lzma}
_STANDARD_INPUT = "-"
_OTHER_SUFFIXES = (".json", ".jsonl", ".feather", ".arrow", ".dta", ".sav", ".sas7bdat", ".rds", ".pkl")


@dataclass(frozen=True)
class Source:
    """A file and the way to read it. Nothing is read until it is used."""

    path: str
    separator: str | None = None
    encoding: str | None = None
    header: bool = True
    sheet: str | int | None = None
    decimal: str | None = None
    day_first: bool | None = None

    def _open(self, expect: Collection[str], *, every_row: bool) -> RawTable:
        where = "standard input" if self.path == _STANDARD_INPUT else repr(self.path)
        suffix = Path(re.sub(r"\.(gz|bz2|xz|zip)$", "", self.path.lower())).suffix
        if suffix in _OTHER_SUFFIXES:
            raise InputError(
                f"Cannot read {where}: {suffix} files are not supported. "
                "Save it as CSV or Parquet, or load it as a frame."
            )
        if os.path.isdir(folder := os.path.expanduser(self.path)) and self.sheet is None:
            from interplay._io.columnar.parquet import read_folder

            return read_folder(Path(folder), where)
        with _opened(self.path, where) as stored, _unpacked(stored, where) as file:
            dialect = Dialect(self.separator, self.decimal, self.day_first)
            return self._read(stored, file, where, Hints(dialect, self.header, expect, suffix, every_row))

    def _read(self, stored: IO[bytes], file: IO[bytes], where: str, hints: Hints) -> RawTable:
        """`file` is what `stored` unpacks to, or `stored` itself."""

        def whole() -> IO[bytes]:
            if file is not stored and _is_longer(file, MOST_UNZIPPED_BYTES):
                raise InputError(
                    f"{where} unpacks to more than {MOST_UNZIPPED_BYTES:,} bytes, which is the limit for "
                    "what must be held in memory. Unpack it, and give that file's path."
                )
            file.seek(0)
            return file

        mark = file.read(4)
        if mark in (_ZIP_MARK, _XLS_MARK):
            from interplay._io.excel import read_workbook

            return read_workbook(whole().read(), where, hints, self.sheet)
        if self.sheet is not None:
            raise InputError(f"{where} is no workbook, so it has no sheet {self.sheet!r}. Name no sheet.")
        if hints.suffix in (".parquet", ".pq") or (mark == _PARQUET_MARK and _last_bytes(file) == mark):
            from interplay._io.columnar.parquet import read_parquet

            is_on_disk = isinstance(file, io.BufferedReader)
            return read_parquet(Path(file.name) if is_on_disk else whole().read(), where)
        if _is_longer(file, MOST_TEXT_BYTES_HELD):
            blocks = to_utf8(file, where, self.encoding, delimited.BLOCK_BYTES)
            if table := delimited.stream_text(_reporting(blocks, stored), where, hints):
                return table
        return delimited.read_text(b"".join(to_utf8(whole(), where, self.encoding)), where, hints)


def read_table(
    path: str | os.PathLike[str],
    *,
    separator: str | None = None,
    encoding: str | None = None,
    header: bool = True,
    sheet: str | int | None = None,
    decimal: str | None = None,
    day_first: bool | None = None,
) -> Source:
    """Describe how to read a file, for use as the `data` of an analysis.

    A plain path serves as well where the defaults do. The file is read when the source is used.

    Parameters
    ----------
    path : str or path
        A text table, Excel workbook, Parquet, ARFF or Orange file, which may be compressed, or a folder of
        Parquet files. ``"-"`` is standard input.
    separator : str, optional
        The character between cells. By default it is found among comma, semicolon, tab and bar.
    encoding : str, optional
        The text's encoding. By default it is found among UTF-8, UTF-16, Windows-1252 and the usual
        encodings of scripts other than Latin.
    header : bool, default True
        Whether the file names its columns. If not, they are ``x0``, ``x1``, ...
    sheet : str or int, optional
        A workbook's sheet, by name or by position from 0. By default it is the first that has the target.
    decimal : {".", ","}, optional
        The decimal mark of ``1,234`` in a text file or a sheet, where the file does not show it.
    day_first : bool, optional
        Whether ``01/02/2024`` in a text file or a sheet is in February, where the file does not show it.

    Returns
    -------
    Source
        The path and the options.

    Examples
    --------
    >>> import interplay
    >>> interplay.read_table("adult.data", header=False).path
    'adult.data'
    """
    if not isinstance(path, str | os.PathLike):
        raise InputError(
            f"read_table takes a path, not a {type(path).__name__}. Pass a frame or an array as it is."
        )
    if os.fspath(path).lower().endswith(".bed"):
        raise InputError(
            f"{os.fspath(path)!r} is a PLINK fileset, not a table of text. "
            "Use read_plink, or the command 'interplay analyze' with no option for reading tables."
        )
    if separator == r"\t":  # as a shell passes it
        separator = "\t"
    if separator is not None and not (
        isinstance(separator, str)
        and len(separator) == 1
        and separator.isascii()
        and separator not in '"\r\n\0'
    ):
        raise InputError(
            f"The separator cannot be {separator!r}. Give one ASCII character, such as ';' or '\\t'."
        )
    if not isinstance(header, bool):
        raise InputError(f"header cannot be {header!r}. Give True, or False if the first row is data.")
    if isinstance(sheet, bool) or not isinstance(sheet, str | int | None):
        raise InputError(f"sheet cannot be {sheet!r}. Give a sheet's name, or its position from 0.")
    if decimal not in (None, ".", ","):
        raise InputError(f"decimal cannot be {decimal!r}. Give '.' or ','.")
    if not isinstance(day_first, bool | None):
        raise InputError(f"day_first cannot be {day_first!r}. Give True, or False if the month comes first.")
    return Source(os.fspath(path), separator, encoding, header, sheet, decimal, day_first)


@contextmanager
def _opened(path: str, where: str) -> Iterator[IO[bytes]]:
    """Give a file that can be read several times, as a pipe cannot."""
    try:
        if path != _STANDARD_INPUT:
            with Path(path).expanduser().open("rb") as file:
                yield file if file.seekable() else io.BytesIO(file.read())
        elif sys.stdin is None or sys.stdin.isatty():
            raise InputError("Nothing is piped to standard input. Pipe a table in, or give its path.")
        else:
            yield io.BytesIO(sys.stdin.buffer.read())
    except FileNotFoundError:
        is_prefix = Path(f"{path}.bed").expanduser().is_file()
        remedy = "For the PLINK fileset, add .bed to the name." if is_prefix else "Check the path."
        raise InputError(f"There is no file {where}. {remedy}") from None
    except OSError as error:
        raise InputError(
            f"Cannot read {where}: {error.strerror}. Give the path of a readable file."
        ) from None


@contextmanager
def _unpacked(stored: IO[bytes], where: str) -> Iterator[IO[bytes]]:
    start = stored.read(10)
    stored.seek(0)
    compression = next((own for mark, own in _COMPRESSIONS.items() if re.match(mark, start)), None)
    if compression is None and not start.startswith(_ZIP_MARK):
        yield stored
        return
    try:
        with compression.open(stored) if compression else _only_member(stored) as file:
            yield file
    except (OSError, EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile) as error:
        kind = compression.__name__ if compression else "zip"
        raise InputError(f"{where} is a damaged {kind} file ({error}). Copy or save it again.") from None


def _only_member(stored: IO[bytes]) -> IO[bytes]:
    """An archive of several files is left as it is, since it may be a workbook."""
    with suppress(zipfile.BadZipFile, RuntimeError):  # The reader of workbooks says what is wrong.
        archive = zipfile.ZipFile(stored)
        names = [
            name for name in archive.namelist() if not re.search(r"^__MACOSX/|/$|(^|/)\.DS_Store$", name)
        ]
        if len(names) == 1:
            return archive.open(names[0])
    stored.seek(0)
    return stored


def _is_longer(file: IO[bytes], size: int) -> bool:
    """Look without keeping what is read, since a small file may unpack to any size. Rewind the file."""
    file.seek(size)
    is_longer = bool(file.read(1))
    file.seek(0)
    return is_longer


def _last_bytes(file: IO[bytes]) -> bytes:
    file.seek(-len(_PARQUET_MARK), os.SEEK_END)
    return file.read()


def _reporting(blocks: Iterator[bytes], stored: IO[bytes]) -> Iterator[bytes]:
    place, size = stored.tell(), stored.seek(0, os.SEEK_END)
    stored.seek(place)
    for block in blocks:
        yield block
        listener().advance("Reading", stored.tell(), size)
