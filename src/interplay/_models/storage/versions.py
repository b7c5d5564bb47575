"""The format's versions, and the way from each to the next."""

from collections.abc import Callable
from typing import Any, TypeAlias

# One estimator as a file holds it, with its values decoded: "class", "parameters", "state" and "output".
Record: TypeAlias = dict[str, Any]

# The first turns a record of version 1 into one of version 2, and so on. Appending one raises the version.
MIGRATIONS: list[Callable[[Record], Record]] = []


def current_version() -> int:
    return len(MIGRATIONS) + 1


def migrated(record: Record, version: int) -> Record:
    for migrate in MIGRATIONS[version - 1 :]:
        record = migrate(record)
    return record
