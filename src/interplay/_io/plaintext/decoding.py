"""Turn a file's bytes into UTF-8."""

import codecs
import re
from collections.abc import Iterator
from typing import IO

import numpy as np

from interplay._errors import InputError

# The other Latin code pages are left out. In a table's few words, chardet takes Windows-1252 for them.
_ENCODINGS = ("cp1252", "cp1251", "cp1253", "cp1255", "cp1256", "gb18030", "cp932", "cp949")
_SAMPLE_BYTES = 1 << 20
_WORD = re.compile(rb"[@-\xff]++(?=[^@-\xff])")
# Accented letters do not come four in a row. A rule of dashes may, so the first two must differ.
_NOT_LATIN = re.compile(rb"([\x80-\xff])(?!\1)[\x80-\xff]{3}")
_UTF_16_MARKS = (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)


def to_utf8(file: IO[bytes], where: str, encoding: str | None, size: int = -1) -> Iterator[bytes]:
    """Give the text in blocks of about `size` bytes, by default as one."""
    decoder, lines_before = None, 0
    try:
        while block := file.read(size) + file.readline(size):
            if decoder is None and (encoding or not block.isascii()):
                encoding = _stated(encoding, block) if encoding else _detected(block)
                decoder = codecs.getincrementaldecoder(encoding)()
            text = block if decoder is None else decoder.decode(block).encode()
            if b"\0" in text:
                raise InputError(
                    f"{where} is not readable text. Save it as CSV, Excel or Parquet, or give its encoding.",
                    option="encoding",
                )
            # Joined files have a byte-order mark before each header. One byte is found faster than three.
            yield text.replace(codecs.BOM_UTF8, b"") if codecs.BOM_UTF8[:1] in text else text
            lines_before += text.count(b"\n")
        if decoder is not None:
            decoder.decode(b"", final=True)
    except UnicodeDecodeError as error:
        line = lines_before + error.object.count(b"\n", 0, error.start) + 1
        raise InputError(
            f"Line {line} of {where} is not readable text in {encoding}. Correct that line, or give the "
            "file's encoding.",
            option="encoding",
        ) from None


def _stated(encoding: str, block: bytes) -> str:
    try:
        mark = "".encode(encoding)
    except (LookupError, UnicodeError):
        raise InputError(
            f"There is no encoding {encoding!r}. Use a name such as 'utf-8' or 'cp1252'."
        ) from None
    # The incremental decoders of UTF-16 and UTF-32 insist on a byte-order mark.
    if mark.startswith(_UTF_16_MARKS) and not block.startswith((*_UTF_16_MARKS, codecs.BOM_UTF32_BE)):
        return f"{codecs.lookup(encoding).name}-le"
    return encoding


def _detected(block: bytes) -> str:
    if block.startswith(_UTF_16_MARKS):
        return "utf-16"
    first = int(np.argmax(np.frombuffer(block, np.uint8) > 127))
    sample = block[first : first + _SAMPLE_BYTES]
    # UTF-8 with a few bad bytes is still UTF-8. In any other encoding, all its letters would be garbled.
    readable = sample.decode(errors="ignore")
    faults = len(sample.decode(errors="replace")) - len(readable)
    if faults <= len(readable) - len(readable.encode("ascii", "ignore")):
        return "utf-8"
    # Digits, English and repeats would drown what the words tell.
    words = dict.fromkeys(word for word in _WORD.findall(sample + b"\n") if not word.isascii())
    unlettered = sum(min(word) > 127 and len(set(word)) > 1 for word in words)
    if not _NOT_LATIN.search(sample) and unlettered <= max(1, len(words) / 2):
        return "cp1252"  # chardet would take one in twenty such tables for another script.

    import chardet

    return chardet.detect(b" ".join(words), include_encodings=_ENCODINGS)["encoding"] or "cp1252"
