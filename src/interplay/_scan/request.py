"""What to scan and keep."""

from typing import Literal, NamedTuple


class Request(NamedTuple):
    top: int | None  # None keeps every tuple of a small scan
    by: Literal["gain", "nonadditive"]
    alpha: float
    order: int = 2
    involving: tuple[str, ...] | None = None
    pairs: tuple[tuple[str, str], ...] | None = None
