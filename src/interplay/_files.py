"""Write a file whole or not at all, and never over data."""

import os
import re
import shutil
import signal
import threading
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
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
_DESCRIPTOR = re.compile(r"/dev/std(out|err)|/(dev|proc/self)/fd/\d+")
_ENDINGS = [own for own in signal.Signals if own.name in ("SIGINT", "SIGTERM", "SIGHUP")]


def write_whole(path: str | os.PathLike[str], text: str) -> None:
    """Write UTF-8 text beside `path`, then move it there, so that a failure leaves the old file as it was."""
    given = Path(path).expanduser()
    final, content = given.resolve(), text.encode()
    try:
        if is_stream(given):
            with given.open("ab") as stream:
                stream.write(content)
            return
        if cause := why_not_writable(final):
            raise InputError(f"Cannot write {str(path)!r}: {cause}. Choose another path.")
        with draft_beside(final) as draft:
            with draft.open("wb") as file:
                if final.exists():  # before the content, which the mode may be there to hide
                    shutil.copymode(final, draft)
                file.write(content)
            draft.replace(final)
    except OSError as error:
        raise InputError(f"Cannot write {str(path)!r}: {error.strerror}. Choose another path.") from error


def is_stream(path: Path) -> bool:
    """A device or a pipe is written in place, and so is standard output, even where it leads to a file."""
    return path.exists() and (not path.is_file() or bool(_DESCRIPTOR.fullmatch(str(path))))


@contextmanager
def draft_beside(final: Path) -> Iterator[Path]:
    """An empty file that is gone afterwards. Where Windows denies one, `tempfile` would try for hours."""
    draft = final.parent / f".interplay-{uuid.uuid4().hex}"
    with _ending_put_off():
        draft.touch(exist_ok=False)
        try:
            yield draft
        finally:
            draft.unlink(missing_ok=True)


@contextmanager
def _ending_put_off() -> Iterator[None]:
    """Hold back the signals that would end the process on the spot, as Ctrl-C does in the command."""
    is_main = threading.current_thread() is threading.main_thread()
    fatal = [own for own in _ENDINGS if is_main and signal.getsignal(own) == signal.SIG_DFL]
    received: list[int] = []
    for own in fatal:
        signal.signal(own, lambda number, _frame: received.append(number))
    try:
        yield
    finally:
        for own in fatal:
            signal.signal(own, signal.SIG_DFL)
        if received:
            signal.raise_signal(received[0])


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
