"""Which pairs are shown, and by which score. Clusters, figures and the report all ask here."""

import math
from numbers import Real
from typing import NamedTuple

import numpy as np
import pandas as pd

from interplay._arrays import Floats
from interplay._errors import InputError

THRESHOLD = 0.001  # bits; within it, eq. 7.1 of the thesis calls a pair independent
KNEE_WINDOW = 30  # the knee is sought among this many gains, so that a long tail cannot move it
_DECIMALS = 12  # beyond this, sums differ with the order of rows and columns


class Selection(NamedTuple):
    """Pairs to show, strongest first, and the rule that chose them."""

    pairs: pd.DataFrame  # with a `score` column, in bits
    rule: str  # completes "pairs ..."


def settled(bits: "pd.Series[float]") -> "pd.Series[float]":
    """Drop rounding noise, so that equal values tie."""
    return bits.astype(float).round(_DECIMALS)


def scored(pairs: pd.DataFrame) -> pd.DataFrame:
    """Add the `score` by which pairs are shown: positive for synergy, negative for redundancy."""
    return pairs.assign(score=settled(pairs["gain"]))


def synergies(pairs: pd.DataFrame, cutoff: float | str | None = None) -> Selection:
    """Choose the pairs above the knee of the sorted gains (section 7.2), or above a number of bits."""
    ranked = _ranked(scored(pairs), sign=1)
    if cutoff is None or (isinstance(cutoff, str) and cutoff == "knee"):
        gains = ranked["score"].to_numpy()[:KNEE_WINDOW].clip(min=0)
        return Selection(ranked.head(count_above_knee(gains)), "above the knee of the sorted gains")
    if not _is_number(cutoff) or float(cutoff) < 0:
        raise InputError(f"cutoff={cutoff!r} cannot be used. Give 'knee', or a number of bits from 0 up.")
    return Selection(ranked[ranked["score"] > float(cutoff)], f"with a gain above {float(cutoff):g} bits")


def redundancies(pairs: pd.DataFrame, cutoff: float | None = None) -> Selection:
    """Choose the pairs whose gain is below minus the threshold."""
    bits = threshold(cutoff)
    ranked = _ranked(scored(pairs), sign=-1)
    return Selection(ranked[ranked["score"] < -bits], f"with a gain below \N{MINUS SIGN}{bits:g} bits")


def threshold(cutoff: float | None) -> float:
    """Give the gain, in bits, within which a pair counts as independent."""
    if cutoff is None:
        return THRESHOLD
    if not _is_number(cutoff) or cutoff < 10.0**-_DECIMALS:
        raise InputError(
            f"cutoff={cutoff!r} cannot be used. Give a positive number of bits (1e-{_DECIMALS} or more), "
            f"such as {THRESHOLD}."
        )
    return float(cutoff)


def count_above_knee(gains: Floats) -> int:
    """Count the gains that come before the knee of a falling series without negative values.

    The thesis finds the knee by eye. Here it is the point farthest below the chord from the first gain
    to the last, which is the same point in its example. A series that never sags is cut at its largest
    drop, the final one to zero included.
    """
    if not gains.any():
        return 0
    sag = np.linspace(gains[0], gains[-1], len(gains)) - gains
    if sag.max() > 10.0**-_DECIMALS:
        return int(sag.argmax())
    return int(np.diff(gains, append=0).argmin()) + 1


def _ranked(pairs: pd.DataFrame, sign: int) -> pd.DataFrame:
    """Sort by score, and ties by the two names, whichever way round the pair is written."""
    keys = [(-sign * score, *sorted(names)) for score, *names in pairs[["score", "a", "b"]].to_numpy()]
    return pairs.iloc[sorted(range(len(keys)), key=keys.__getitem__)].reset_index(drop=True)


def _is_number(value: object) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool) and math.isfinite(value)
