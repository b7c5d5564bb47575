"""What to scan and keep, and on how many threads, checked."""

from collections.abc import Iterable
from numbers import Integral, Real
from typing import Any, Literal, NamedTuple

import pandas as pd

from interplay._checks import positive_or_none
from interplay._errors import InputError
from interplay._threads import available_threads


class Request(NamedTuple):
    top: int | None  # None keeps every tuple of a small scan
    by: Literal["gain", "nonadditive"]
    alpha: float
    order: int = 2
    involving: tuple[str, ...] | None = None
    pairs: tuple[tuple[str, str], ...] | None = None


def checked_request(*, order: Any, involving: Any, pairs: Any, top: Any, by: Any, alpha: Any) -> Request:
    if not isinstance(by, str) or by not in ("gain", "nonadditive"):
        raise InputError(f"by is {by!r}. Give 'gain' or 'nonadditive'.")
    if not isinstance(alpha, Real) or not 0 < float(alpha) < 1:
        raise InputError(f"alpha is {alpha!r}. Give a false-discovery rate between 0 and 1, such as 0.05.")
    if not isinstance(order, Integral) or int(order) not in (2, 3):
        raise InputError(f"order is {order!r}. Give 2 for pairs, or 3 for triples as well.")
    if pairs is not None and (involving is not None or order == 3):
        raise InputError(
            "pairs lists what to score, so it goes with neither involving nor order 3. Drop one."
        )
    return Request(
        positive_or_none("top", top),
        "gain" if by == "gain" else "nonadditive",
        float(alpha),
        int(order),
        None if involving is None else _involved(involving),
        None if pairs is None else _listed(pairs),
    )


def thread_count(threads: Any) -> int:
    return positive_or_none("threads", threads) or available_threads()


def _names(given: Any) -> tuple[str, ...]:
    return tuple(map(str, given if isinstance(given, Iterable) and not isinstance(given, str) else [given]))


def _involved(involving: Any) -> tuple[str, ...]:
    names = _names(involving)
    if not names:
        raise InputError("involving is empty. Name at least one column, or leave it out.")
    return names


def _listed(pairs: Any) -> tuple[tuple[str, str], ...]:
    if isinstance(pairs, pd.DataFrame) and {"a", "b"} <= set(pairs.columns):  # an earlier result's pairs
        pairs = pairs[["a", "b"]].to_numpy()
    listed = []
    for pair in pairs if isinstance(pairs, Iterable) else [pairs]:
        names = _names(pair)
        if len(names) != 2 or names[0] == names[1]:
            raise InputError(
                f"pairs holds {pair!r}. Give a list of two different names each, as [('a', 'b')]."
            )
        listed.append((names[0], names[1]))
    if not listed:
        raise InputError("pairs is empty. Give at least one pair of names, or leave it out.")
    return tuple(listed)
