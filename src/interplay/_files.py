"""Write a file whole or not at all."""

import os
import uuid
from pathlib import Path

from interplay._errors import InputError


def write_whole(path: str | os.PathLike[str], text: str) -> None:
    """Write UTF-8 text beside `path`, then move it there, so that a failure leaves the old file as it was."""
    final = Path(path).expanduser().resolve()
    content = text.encode()
    draft = final.parent / f".interplay-{uuid.uuid4().hex}"
    try:
        if final.exists() and not final.is_file():  # A device or a pipe must not be replaced.
            final.write_bytes(content)
            return
        try:
            draft.write_bytes(content)
            draft.replace(final)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise InputError(f"Cannot write {str(path)!r}: {error.strerror}. Choose another path.") from error
