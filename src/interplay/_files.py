"""Write a file whole or not at all, and never over data."""

import os
import re
import shutil
import uuid
from pathlib import Path

from interplay._errors import InputError

_DATA_SUFFIX = re.compile(
    r"\.(csv|tsv|tab|data|arff|xls[xmb]?|ods|parquet|parq|pq|bed|bim|fam|gz|bz2|xz|zip)$", re.IGNORECASE
)
_PAGE_SUFFIXES = (".html", ".htm", ".graphml")
_OUR_OPENING = re.compile(
    rb'\s*(<!doctype html|<html|(<\?xml[^>]*>\s*)?<graphml|\{\s*"format":\s*"interplay)', re.I
)
_HEAD_BYTES = 1024


def write_whole(path: str | os.PathLike[str], text: str) -> None:
    """Write UTF-8 text beside `path`, then move it there, so that a failure leaves the old file as it was."""
    given = Path(path).expanduser()
    final = given.resolve()
    content = text.encode()
    draft = final.parent / f".interplay-{uuid.uuid4().hex}"
    try:
        if given.exists() and not given.is_file():  # A device or a pipe must not be replaced.
            given.write_bytes(content)
            return
        if cause := why_not_writable(final):
            raise InputError(f"Cannot write {str(path)!r}: {cause}. Choose another path.")
        try:
            draft.write_bytes(content)
            if final.exists():
                shutil.copymode(final, draft)
            draft.replace(final)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise InputError(f"Cannot write {str(path)!r}: {error.strerror}. Choose another path.") from error


def why_not_writable(path: Path) -> str | None:
    """A page or a model may replace only an earlier one, or a slip of the hand would lose a table."""
    if _DATA_SUFFIX.search(path.name):
        return "that is the name of a table"
    if not path.is_file() or path.suffix.lower() in _PAGE_SUFFIXES:
        return None
    with path.open("rb") as file:
        head = file.read(_HEAD_BYTES)
    if not head or _OUR_OPENING.match(head):
        return None
    if path.suffix.lower() == ".json" and not re.match(rb'(\xef\xbb\xbf)?\s*(\[|\{\s*"(?!format"))', head):
        return None  # It is no JSON table, but what is left of a model.
    return "it holds something other than a report or a model"
