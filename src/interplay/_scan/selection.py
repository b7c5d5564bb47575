"""What is shown, and by which score. Clusters, figures, the summary and the report all ask here.

With no cut-off, that is what the tests support, corrected for chance. A cut-off asks for the thesis's way:
figures as counted, and no test.
"""

import math
from collections.abc import Hashable, Iterable, Sequence
from numbers import Real
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pandas as pd

from interplay._arrays import Floats
from interplay._errors import InputError
from interplay._scan.adjusted.held_out import GAIN_COLUMNS
from interplay._scan.findings import Findings

Cutoff: TypeAlias = float | str | pd.DataFrame | None
Record: TypeAlias = dict[Hashable, Any]  # a frame's row

THRESHOLD = 0.001  # bits; within it, eq. 7.1 of the thesis calls a pair independent
KNEE_WINDOW = 30  # the knee is sought among this many gains, so that a long tail cannot move it
_WARNINGS_OF_A_KIND = 3
_ALIKE = ("leak", "simpson", "pooled")  # One warning of these kinds explains all.
_DECIMALS = 12  # beyond this, sums differ with the order of rows and columns
# `pairs` has a `df` of its own: the counted table's.
_OF_A_TERM = {
    name: "interaction_df" if name == "df" else name
    for name in ("deviance", "df", "share", "echo_of", "removable_by", "summary")
}


class Selection(NamedTuple):
    """Pairs to show, strongest first, and the rule that chose them."""

    pairs: pd.DataFrame  # with a `score` column, in bits: positive for synergy, negative for redundancy
    rule: str  # completes "pairs ..."


class Interaction(NamedTuple):
    """A finding among the result's `interactions`."""

    names: tuple[str, ...]
    share: float
    q: float
    summary: str
    removable_by: str | None
    echoes: list[tuple[str, ...]]
    held_out: tuple[float, ...] = ()  # its gain on a holdout, with the interval


class Warnings(NamedTuple):
    """The messages of one kind."""

    kind: str
    first: list[str]
    others: list[str]
    about: list[str]  # the columns that the others are about


def settled(bits: "pd.Series[float]") -> "pd.Series[float]":
    """Drop rounding noise, so that equal values tie."""
    return bits.astype(float).round(_DECIMALS)


def names_of(record: Record) -> tuple[str, ...]:
    """Give the columns of a pair or a triple."""
    return tuple(record[side] for side in "abc" if isinstance(record.get(side), str))


def class_place(findings: Findings, target_class: object) -> int:
    if str(target_class) not in findings.classes:
        some = ", ".join(map(repr, findings.classes[:10])) + ", ..." * (len(findings.classes) > 10)
        raise InputError(f"target_class={target_class!r} is not a class. Choose one of {some}.")
    return findings.classes.index(str(target_class))


def as_records(frame: pd.DataFrame) -> list[Record]:
    """For JSON, which has no NaN."""
    return frame.astype(object).where(frame.notna(), None).to_dict("records")


def interactions(findings: Findings) -> list[Interaction]:
    """Choose the terms that pass their test, strongest first, each with its echoes."""
    terms = findings.interactions
    echoes: dict[str, list[tuple[str, ...]]] = {}
    for echo in terms[terms["echo_of"].notna()].to_dict("records"):
        echoes.setdefault(echo["echo_of"], []).append(names_of(echo))
    return [
        Interaction(
            names_of(term),
            term["share"],
            term["q"],
            term["summary"],
            term["removable_by"],
            echoes.get(" \N{MULTIPLICATION SIGN} ".join(names_of(term)), []),
            tuple(term[name] for name in GAIN_COLUMNS if name in term),
        )
        for term in terms[terms["q"] <= findings.settings["alpha"]].to_dict("records")
    ]


def with_interactions(findings: Findings, tuples: pd.DataFrame) -> pd.DataFrame:
    """Add to pairs or triples what only `interactions` has of them. For one that it lacks, that is None."""
    terms = {frozenset(names_of(term)): term for term in findings.interactions.to_dict("records")}
    sides = tuples[[side for side in "abc" if side in tuples]].to_dict("records")
    own = [terms.get(frozenset(names_of(record)), {}) for record in sides]
    wanted = _OF_A_TERM | {name: name for name in GAIN_COLUMNS if name in findings.interactions}
    return tuples.assign(
        **{
            name: pd.Series([term.get(source) for term in own], tuples.index, object)
            for source, name in wanted.items()
        }
    )


def information(findings: Findings, cutoff: Cutoff = None) -> "pd.Series[float]":
    """Give what each column tells alone, by name."""
    measure = "adjusted_information" if cutoff is None else "information"
    return settled(findings.columns.set_index("name")[measure]).clip(lower=0)


def ranked_columns(findings: Findings) -> pd.DataFrame:
    """Sort the columns, the `supported` ones first, by a `score` in bits."""
    columns = findings.columns.assign(
        score=information(findings).to_numpy(), supported=findings.columns["q"] <= findings.settings["alpha"]
    )
    return columns.sort_values(["supported", "score", "name"], ascending=[False, False, True])


def synergies(findings: Findings, cutoff: Cutoff = None) -> Selection:
    """Choose the supported pairs, or those that pass a cut-off: the knee, some bits or a probe (7.2)."""
    if cutoff is None:
        supported = of_kind(findings.pairs, "synergy")
        return Selection(supported, f"with a synergy beyond chance ({level(findings)})")
    ranked = _ranked(findings.pairs, "gain", sign=1)
    if isinstance(cutoff, pd.DataFrame):
        passed = _passed(findings, cutoff)
        listed = np.array([frozenset(pair) in passed for pair in ranked[["a", "b"]].to_numpy()], np.bool_)
        return Selection(ranked[listed & (ranked["score"] > 0)], "with a gain and a probe score above zero")
    if isinstance(cutoff, str) and cutoff == "knee":
        gains = ranked["score"].to_numpy()[:KNEE_WINDOW].clip(min=0)
        return Selection(ranked.head(count_above_knee(gains)), "above the knee of the sorted gains")
    if not _is_number(cutoff) or float(cutoff) < 0:
        raise InputError(
            f"cutoff={cutoff!r} cannot be used. Give 'knee', a number of bits from 0 up, "
            "a probe's frame, or None for the pairs that the test supports."
        )
    return Selection(ranked[ranked["score"] > float(cutoff)], f"with a gain above {float(cutoff):g} bits")


def of_kind(pairs: pd.DataFrame, kind: str) -> pd.DataFrame:
    """Choose the supported synergies or redundancies, strongest first."""
    return _ranked(pairs[pairs["kind"] == kind], "adjusted_gain", sign=1 if kind == "synergy" else -1)


def dependent_effects(findings: Findings) -> pd.DataFrame:
    """Choose the pairs in which one column's effect depends on the other, surest first."""
    supported = findings.pairs[is_nonadditive(findings, findings.pairs)]
    return _ranked(supported, "nonadditive", sign=1).sort_values("nonadditive_p", kind="stable")


def supported_triples(findings: Findings) -> pd.DataFrame:
    """Choose the triples that do what their pairs cannot explain, surest first."""
    triples = findings.triples[is_nonadditive(findings, findings.triples)]
    counted = triples["nonadditive"].fillna(triples["adjusted_gain"].clip(lower=0))  # A sparse one has none.
    triples = triples.assign(score=settled(counted))
    return triples.sort_values("nonadditive_p", kind="stable").reset_index(drop=True)


def is_supported(findings: Findings, pairs: pd.DataFrame) -> "pd.Series[bool]":
    """Tell which pairs pass either test."""
    return (pairs["kind"] != "none") | is_nonadditive(findings, pairs)


def is_nonadditive(findings: Findings, tuples: pd.DataFrame) -> "pd.Series[bool]":
    """Tell which pairs or triples pass the one test that shows an effect to depend on another column."""
    return tuples["nonadditive_q"] <= float(findings.settings["alpha"])


def shown_gains(pairs: pd.DataFrame, cutoff: float | None = None) -> "pd.Series[float]":
    """Give each pair's score, or zero where it counts as independent."""
    if cutoff is None:
        return settled(pairs["adjusted_gain"]).where(pairs["kind"] != "none", 0)
    gains = settled(pairs["gain"])
    return gains.where(gains.abs() > threshold(cutoff), 0)


def level(findings: Findings) -> str:
    """Write the bound that a supported finding meets."""
    return f"q \N{LESS-THAN OR EQUAL TO} {findings.settings['alpha']:g}"


def warnings_by_kind(warnings: Iterable[tuple[str, Sequence[str], str]]) -> list[Warnings]:
    """Group the warnings, so that dozens of one kind cannot hide another. Leaks come first."""
    kinds = {"leak": Warnings("leak", [], [], [])}
    for kind, columns, message in warnings:
        own = kinds.setdefault(kind, Warnings(kind, [], [], []))
        if len(own.first) < (1 if kind in _ALIKE else _WARNINGS_OF_A_KIND):
            own.first.append(message)
        else:
            own.others.append(message)
            own.about.extend([" with ".join(columns[: 2 if kind == "leak" else 1])] if columns else [])
    return [own for own in kinds.values() if own.first]


def threshold(cutoff: float | None) -> float:
    """Give the gain, in bits, whose reciprocal is the distance of independence."""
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


def scores_by_pair(frame: object, name: str) -> dict[frozenset[str], float]:
    """Read a probe's frame. Larger groups, from the pragmatic test, and missing scores are left out."""
    if not (
        isinstance(frame, pd.DataFrame)
        and {"a", "b", "score"} <= set(frame.columns)
        and pd.api.types.is_numeric_dtype(frame["score"])
    ):
        raise InputError(f"{name} is not a probe's frame. Give one with columns a, b and a numeric score.")
    pairs = frame[frame["others"].map(len) == 0] if "others" in frame else frame
    rows = pairs[["a", "b", "score"]].dropna().to_numpy()
    return {frozenset((str(a), str(b))): float(score) for a, b, score in rows if math.isfinite(score)}


def _passed(findings: Findings, probed: pd.DataFrame) -> set[frozenset[str]]:
    scores = scores_by_pair(probed, "cutoff")
    if unknown := sorted(set().union(*scores) - set(findings.columns["name"])):
        raise InputError(f"cutoff names {unknown[0]!r}, which was not analyzed. Probe the same columns.")
    return {pair for pair, score in scores.items() if score > 0}


def _ranked(pairs: pd.DataFrame, measure: str, sign: int) -> pd.DataFrame:
    """Take a measure as `score` and sort by it, and ties by the two names, in either order."""
    pairs = pairs.assign(score=settled(pairs[measure]))
    keys = [(-sign * score, *sorted(names)) for score, *names in pairs[["score", "a", "b"]].to_numpy()]
    return pairs.iloc[sorted(range(len(keys)), key=keys.__getitem__)].reset_index(drop=True)


def _is_number(value: object) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool) and math.isfinite(value)
