"""What to scan and keep."""

from typing import Literal, NamedTuple


class Request(NamedTuple):
    top: int | None  # None keeps every tuple
    by: Literal["gain", "nonadditive"]
    alpha: float
