"""Refuse a path for output before the long work, not after it."""

import os
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryFile

from interplay._errors import InputError


def check_destination(flag: str, path: str, sources: Sequence[str] = ()) -> None:
    """Raise `InputError` where `path` cannot be written, or is an input file under any of its names."""
    final = Path(os.path.realpath(os.path.expanduser(path)))

    def refusal(cause: str) -> InputError:
        return InputError(f"Cannot write {flag} {path!r}: {cause}. Choose another path.")

    try:
        if final.is_dir() or path.endswith(("/", os.sep)):
            raise refusal("it names a folder, not a file")
        if final.exists():
            if any(_same_file(final, source) for source in sources):
                raise refusal("it is the input file")
            if not os.access(final, os.W_OK):
                raise refusal("it is read-only")
            if not final.is_file():  # A device or a pipe is written in place.
                return
        if not final.parent.is_dir():
            raise refusal("its folder does not exist")
        TemporaryFile(dir=final.parent).close()
    except OSError as error:
        raise refusal(str(error.strerror)) from error


def _same_file(path: Path, source: str) -> bool:
    source = os.path.expanduser(source)
    return os.path.exists(source) and path.samefile(source)
