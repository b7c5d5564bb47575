"""Turn a file's bytes into UTF-8."""

import codecs

import charset_normalizer

from interplay._errors import InputError


def to_utf8(content: bytes, where: str, encoding: str | None) -> bytes:
    if encoding is None:
        match = charset_normalizer.from_bytes(
            content, cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=1.0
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
    return content.removeprefix(codecs.BOM_UTF8)


def not_text(where: str) -> InputError:
    return InputError(
        f"{where} is not readable text. Save it as CSV, Excel or Parquet, or give its encoding (--encoding)."
    )


def unknown_encoding(encoding: str) -> InputError:
    return InputError(f"There is no encoding {encoding!r}. Use a name such as 'utf-8' or 'cp1252'.")
