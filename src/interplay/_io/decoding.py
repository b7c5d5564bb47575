"""Turn a file's bytes into UTF-8."""

import codecs
import math

import charset_normalizer

from interplay._errors import InputError


def to_utf8(content: bytes, where: str, encoding: str | None) -> bytes:
    if encoding is None:
        # These settings take the first encoding that fits every byte. Left to judge how much the text looks
        # like prose, the library reads a UTF-8 column of €5 as Windows-1252.
        match = charset_normalizer.from_bytes(
            content,
            cp_isolation=["utf_8", "utf_16", "cp1252"],
            threshold=math.inf,
            steps=1,
            chunk_size=1,
            preemptive_behaviour=False,
        ).best()
        if match is None:
            raise not_text(where)
        if match.encoding != "utf_8":
            content = str(match).encode()
    else:
        try:
            content = content.decode(encoding).encode()
        except LookupError:
            raise unknown_encoding(encoding) from None
        except UnicodeError as error:
            raise InputError(f"{where} is not {encoding} text ({error}). Give another encoding.") from None
    if b"\0" in content:
        raise not_text(where)
    return without_marks(content)


def without_marks(content: bytes) -> bytes:
    """Drop byte-order marks. Files that were joined have one before each header."""
    may_have_one = codecs.BOM_UTF8[:1] in content  # One byte is found many times faster than three.
    return content.replace(codecs.BOM_UTF8, b"") if may_have_one else content


def not_text(where: str) -> InputError:
    return InputError(
        f"{where} is not readable text. Save it as CSV, Excel or Parquet, or give its encoding (--encoding)."
    )


def unknown_encoding(encoding: str) -> InputError:
    return InputError(f"There is no encoding {encoding!r}. Use a name such as 'utf-8' or 'cp1252'.")
