"""What an analysis found, as plain data."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import pandas as pd

from interplay._scan.adjusted.profiles import Profiles
from interplay._scan.crosstabs import Crosstab
from interplay._scan.epistasis.genome import Genome
from interplay._scan.ranking import no_triples


class Cost(NamedTuple):
    """What a drop loses on held-out rows, as a share of the deviance of a model with no columns."""

    estimate: float
    low: float  # with `high`, a 95% interval
    high: float
    explained: float  # by the kept columns


class Advice(NamedTuple):
    # `name`, `keep`, `reason`, and its `kind`: "finding", "adds" or "pooled"; "covered" or "silent".
    columns: pd.DataFrame
    cost: Cost | None  # None where the rows are too few to judge by


class _Pairs:
    """A field that is given as a frame, or as a function that makes one once, and is read as the frame."""

    def __set__(self, findings: object, given: pd.DataFrame | Callable[[], pd.DataFrame]) -> None:
        vars(findings)["pairs"] = given

    def __get__(self, findings: object, _owner: type) -> pd.DataFrame:
        if findings is None:
            raise AttributeError("pairs")  # which tells the dataclass that it has no default
        given = vars(findings)["pairs"]
        frame: pd.DataFrame = given() if callable(given) else given
        return frame


@dataclass(frozen=True, kw_only=True)
class Findings:
    target: str
    classes: tuple[str, ...]
    rows: int | float  # frequencies summed; sampling weights do not count
    target_entropy: float  # bits
    tuples_scanned: int  # pairs
    settings: Mapping[str, Any]  # the options of the call, as JSON values
    family: str
    interactions: pd.DataFrame
    profiles: Profiles  # adjusted means, for any pair
    columns: pd.DataFrame
    skipped: pd.DataFrame
    warnings: pd.DataFrame
    pairs: _Pairs = _Pairs()
    # The 100 columns that matter most (or all), in the input's order, and a frame like `pairs` with
    # every pair of them. It may rescan, once.
    square: Callable[[], tuple[list[str], pd.DataFrame]]
    # Counts of two columns: a row for each pair of levels (a two-level index), a column for each class.
    table: Callable[[str, str], pd.DataFrame]
    # Counts of many pairs, or of many triples, in one pass over the rows.
    tables: Callable[[Sequence[Sequence[str]]], list[Crosstab]]
    advice: Callable[[], Advice]  # It goes over the rows again, once.
    triples: pd.DataFrame = field(default_factory=no_triples)
    triples_scanned: int = 0
    genome: Genome | None = None  # of a fileset
