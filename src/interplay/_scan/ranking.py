"""Put tuples in order, and write their evidence as the result's frame."""

import numpy as np
import pandas as pd

from interplay._arrays import Integers
from interplay._scan.evidence import Evidence, taken
from interplay._scan.request import Request
from interplay._scan.tabulator import Tabulator
from interplay._stats.tails import p_values, q_values

_NONADDITIVE_COLUMNS = ("nonadditive", "df", "nonadditive_p", "nonadditive_q")
_PAIR_COLUMNS = (
    *("a", "b", "rows", "gain", "joint_information", "dependence", "conditional_dependence"),
    *("adjusted_gain", "gain_low", "gain_high", "gain_p", "gain_q", "kind"),
    *_NONADDITIVE_COLUMNS,
)
_TRIPLE_COLUMNS = ("a", "b", "c", "rows", "joint_information", "gain", "adjusted_gain", *_NONADDITIVE_COLUMNS)


def ranked(tabulator: Tabulator, evidence: Evidence, by: str) -> Integers:
    """Strongest first. Keys that differ by rounding alone tie, and ties go by name."""
    key = -evidence["adjusted_gain"].round(12) if by == "gain" else evidence["nonadditive_log_p"].round(7)
    names = np.sort(tabulator.name_rank[evidence["columns"]], axis=1)
    return np.lexsort((*names.T[::-1], key))


def no_triples() -> pd.DataFrame:
    types = dict.fromkeys("abc", str) | {"rows": np.int64, "df": np.int64}
    return pd.DataFrame({name: pd.Series(dtype=types.get(name, np.float64)) for name in _TRIPLE_COLUMNS})


def as_frame(tabulator: Tabulator, evidence: Evidence, request: Request, tests: int) -> pd.DataFrame:
    """Evidence that has not met the adjusted scan gives a frame without its test."""
    found = taken(evidence, ranked(tabulator, evidence, request.by))
    found |= dict(zip("abc", tabulator.names[np.sort(found["columns"], axis=1).T], strict=False))
    if np.allclose(found["rows"], found["rows"].round(), rtol=0, atol=1e-6) and tabulator.rows < 2**53:
        found["rows"] = found["rows"].round().astype(np.int64)
    if "nonadditive_log_p" in found:
        found["nonadditive_p"] = p_values(found["nonadditive_log_p"])
    if "c" in found:
        return pd.DataFrame({name: found[name] for name in _TRIPLE_COLUMNS})
    found["gain_p"] = p_values(found["gain_log_p"])
    found["gain_q"] = q_values(found["gain_p"], tests)
    direction = np.where(found["adjusted_gain"] > 0, "synergy", "redundancy")
    found["kind"] = np.where(found["gain_q"] <= request.alpha, direction, "none")
    return pd.DataFrame({name: found[name] for name in _PAIR_COLUMNS if name in found})
