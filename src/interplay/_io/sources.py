"""A file with its reading options, and the choice of the reader for its format."""

import gzip
import io
import os
import sys
import zlib
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

from interplay._errors import InputError
from interplay._io.columns import Dialect
from interplay._io.tables import RawTable

MOST_TEXT_BYTES_HELD = 400_000_000
MOST_UNZIPPED_BYTES = 1_000_000_000
_PARQUET_MARK = b"PAR1"
_WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_GZIP_MARK = b"\x1f\x8b"
_PARQUET_SUFFIXES = (".parquet", ".pq")
_WORKBOOK_MARKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")  # a zip archive, and the container of .xls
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

    @property
    def _dialect(self) -> Dialect:
        return Dialect(self.separator, self.decimal, self.day_first)

    def _open(self, expect: Collection[str]) -> RawTable:
        where = "standard input" if self.path == _STANDARD_INPUT else repr(self.path)
        suffix = Path(self.path.lower().removesuffix(".gz")).suffix
        if suffix in _OTHER_SUFFIXES:
            raise InputError(
                f"Cannot read {where}: {suffix} files are not supported. "
                "Save it as CSV or Parquet, or load it as a frame."
            )
        if self.path != _STANDARD_INPUT and (table := self._open_in_place(where, suffix, expect)):
            return table
        content = self._read_bytes(where)
        if content.startswith(_GZIP_MARK):
            content = _unzip(content, where)
        if content.startswith(_WORKBOOK_MARKS):
            from interplay._io.excel import read_workbook

            return read_workbook(
                content, where, sheet=self.sheet, dialect=self._dialect, header=self.header, expect=expect
            )
        if self.sheet is not None:
            raise InputError(f"{where} is no workbook, so it has no sheet {self.sheet!r}. Name no sheet.")
        if suffix in _PARQUET_SUFFIXES or content[:4] == content[-4:] == _PARQUET_MARK:
            from interplay._io.parquet import read_parquet

            return read_parquet(content, where)

        from interplay._io.decoding import to_utf8
        from interplay._io.delimited import read_delimited
        from interplay._io.weka import is_arff, read_arff

        content = to_utf8(content, where, self.encoding)
        if is_arff(content):
            return read_arff(content, where)
        return read_delimited(
            content, where, dialect=self._dialect, header=self.header, expect=expect, suffix=suffix
        )

    def _open_in_place(self, where: str, suffix: str, expect: Collection[str]) -> RawTable | None:
        """Read a folder, a Parquet file or a long text without loading it. None stands for all else."""
        if self.sheet is not None:
            return None
        path = Path(self.path).expanduser()
        try:
            is_folder, mark, size = path.is_dir(), b"", 0
            if path.is_file():  # A pipe can be read only once.
                with path.open("rb") as file:
                    mark, size = file.read(4), file.seek(0, os.SEEK_END)
                    if mark == _PARQUET_MARK:
                        file.seek(-4, os.SEEK_END)
                        mark += file.read()
            if zipped := mark.startswith(_GZIP_MARK):
                with gzip.open(path) as unzipped:  # A small file may unpack to any size.
                    size = unzipped.seek(MOST_TEXT_BYTES_HELD + 1)
        except (OSError, EOFError, zlib.error):
            return None  # `_read_bytes` or `_unzip` says why.
        if is_folder or mark == 2 * _PARQUET_MARK or (mark and not zipped and suffix in _PARQUET_SUFFIXES):
            from interplay._io.parquet import read_folder, read_parquet

            return (read_folder if is_folder else read_parquet)(path, where)
        is_text = mark not in _WORKBOOK_MARKS and suffix not in (*_PARQUET_SUFFIXES, *_WORKBOOK_SUFFIXES)
        if not is_text or size <= MOST_TEXT_BYTES_HELD:
            return None
        from interplay._io.long_text import read_long_text

        return read_long_text(
            path,
            where,
            zipped=zipped,
            dialect=self._dialect,
            encoding=self.encoding,
            header=self.header,
            expect=expect,
            suffix=suffix,
        )

    def _read_bytes(self, where: str) -> bytes:
        try:
            if self.path != _STANDARD_INPUT:
                return Path(self.path).expanduser().read_bytes()
            if sys.stdin is None or sys.stdin.isatty():
                raise InputError("Nothing is piped to standard input. Pipe a table in, or give its path.")
            return sys.stdin.buffer.read()
        except FileNotFoundError:
            is_prefix = Path(f"{self.path}.bed").expanduser().is_file()
            remedy = "For the PLINK fileset, add .bed to the name." if is_prefix else "Check the path."
            raise InputError(f"There is no file {where}. {remedy}") from None
        except OSError as error:
            raise InputError(
                f"Cannot read {where}: {error.strerror}. Give the path of a readable file."
            ) from None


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
        A text table, Excel workbook, Parquet, ARFF or Orange file, which may be gzipped, or a folder of
        Parquet files. ``"-"`` is standard input.
    separator : str, optional
        The character between cells. By default it is found among comma, semicolon, tab and bar.
    encoding : str, optional
        The text's encoding. By default it is found among UTF-8, UTF-16 and Windows-1252.
    header : bool, default True
        Whether the file names its columns. If not, they are ``x0``, ``x1``, ...
    sheet : str or int, optional
        A workbook's sheet, by name or by position from 0. By default it is the first that has the target.
    decimal : {".", ","}, optional
        The decimal mark of a text file or a sheet. By default it is found for each column.
    day_first : bool, optional
        Whether ``01/02/2024`` in a text file or a sheet is in February. By default it is found for each
        column.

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


def _unzip(content: bytes, where: str) -> bytes:
    try:
        with gzip.open(io.BytesIO(content)) as file:
            if file.seek(MOST_UNZIPPED_BYTES + 1) > MOST_UNZIPPED_BYTES:
                raise InputError(
                    f"{where} unpacks to more than {MOST_UNZIPPED_BYTES:,} bytes, which is the limit for "
                    "what must be held in memory. Unpack it, and give that file's path."
                )
        return gzip.decompress(content)
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"{where} is a damaged gzip file ({error}). Copy or compress it again.") from None
