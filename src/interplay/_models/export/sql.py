"""The model as one SELECT, in stages: read the cells, find their levels, add the terms, invert the link."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple, TypeAlias

import numpy as np

from interplay._arrays import Floats, Integers
from interplay._data.coders import Coder, NumericCoder
from interplay._io.columns import PLAIN
from interplay._models.additive.terms import Term
from interplay._models.export.sql_cells import as_float, literal, reading
from interplay._models.export.sql_levels import NO_LEVEL, level_stages
from interplay._models.export.sql_query import Query
from interplay._models.export.views import Parts

# SQLite refuses expressions over 1,000 deep, and parentheses about 30 deep.
_MOST_ADDENDS, _MOST_RIVALS = 64, 32
_LARGEST_LOG = 700.0  # Some databases refuse to underflow.
_TIE = 1e-12
_NOWHERE = -2.0  # the place of a value that the fit never met

_Knots: TypeAlias = tuple[int, tuple[float, ...]]  # a column, and the knots of one of its axes


class _Axis(NamedTuple):
    name: str  # of the column that has each row's level, or the ending of those that have its neighbours
    groups: Integers | None  # None if it is smooth


def to_sql(parts: Parts, query: Query, known: Mapping[str, str | float]) -> str:
    """`known` has the offset and the exposure, where there are any: each a column's name or a number."""
    smooth = {key: f"{key[0]}_{count}" for count, key in enumerate(_smooth_axes(parts))}
    used, readings = {column for term in parts.terms for column in term.columns}, []
    for role, own in known.items():
        if isinstance(own, str):
            readings.append(reading(role, query.cell(own), PLAIN, query.dialect))
        else:
            readings.append([{f"exact_{role}": query.dialect.number(float(own))}])
    for at, coder in enumerate(parts.schema.coders):
        if coder and at in used:
            places = {
                f"place_{name}": _place(at, coder, knots)
                for (own, knots), name in smooth.items()
                if own == at
            }
            if places and isinstance(coder, NumericCoder):  # A smooth column's bins play no part.
                coder = replace(coder, cuts=())
            stages = level_stages(at, parts.schema.names[at], coder, query)
            readings.append([*stages, places])
    query.read(readings)
    query.select(own for name in smooth.values() for own in _neighbours(name))
    query.select(
        (f"score_{output}", _score(parts, smooth, output, known)) for output in range(len(parts.intercept))
    )
    results = _probabilities(query, parts) if parts.classes else [("prediction", _mean(parts))]
    return query.text(results, parts.schema.names)


def term_sql(
    sides: Sequence[tuple[str, Coder, float | None]], groups: Integers, names: Sequence[str], query: Query
) -> str:
    """The columns of an `InteractionTerm`. A side has a column's name, its coder, and a number's centre."""
    readings, factors = [], ""
    for at, (name, coder, centre) in enumerate(sides):
        readings.append(level_stages(at, name, coder, query))
        if centre is not None:
            is_finite = f"ABS(exact_{at}) < {query.dialect.infinity}"
            centred = f"exact_{at} - ({literal(float(centre))})"
            readings[-1].append({f"factor_{at}": f"CASE WHEN {is_finite} THEN {centred} ELSE 0e0 END"})
            factors += f" * factor_{at}"
    query.read(readings)
    axes = [_Axis(f"level_{at}", np.arange(size)) for at, size in enumerate(groups.shape)]
    is_read = "level_0 IS NOT NULL AND level_1 IS NOT NULL"
    return query.text(
        (name, f"CASE WHEN {is_read} THEN {_joint(axes, 1.0 * (groups == group))}{factors} END")
        for group, name in enumerate(names, 1)
    )


def _smooth_axes(parts: Parts) -> list[_Knots]:
    axes = (axis for term in parts.terms for axis in zip(term.columns, term.grids, strict=True))
    return list(dict.fromkeys((at, tuple(grid.knots.tolist())) for at, grid in axes if len(grid.knots)))


def _place(at: int, coder: Coder, knots: Sequence[float]) -> str:
    """A row's place on a smooth axis: 2.25 is a quarter of the way from knot 2 to knot 3."""
    assert isinstance(coder, NumericCoder)
    level, value, bins = f"level_{at}", f"exact_{at}", len(coder.bins)
    ends = list(map(literal, knots))
    cases = [
        f"WHEN {level} = {NO_LEVEL} THEN {literal(_NOWHERE)}",
        f"WHEN {level} >= {bins} THEN {level} + {literal(float(len(knots) - bins))}",
        f"WHEN {value} <= {ends[0]} THEN 0e0",
    ]
    for place, (low, high) in enumerate(pairwise(knots)):  # Halves cannot overflow.
        share = f"({value} / 2 - ({literal(low / 2)})) / {literal(high / 2 - low / 2)}"
        cases.append(f"WHEN {value} < {ends[place + 1]} THEN {place} + {share}")
    return f"CASE {' '.join(cases)} WHEN {level} IS NOT NULL THEN {literal(len(knots) - 1.0)} END"


def _neighbours(name: str) -> list[tuple[str, str]]:
    """Of the two places around a row one is even and one odd, so a table lists each of its cells once."""
    place = f"place_{name}"
    odd = f"2 * FLOOR({place} / 2) + 1"
    return [
        (f"even_{name}", f"2 * FLOOR(({place} + 1) / 2)"),
        (f"odd_{name}", odd),
        (f"share_{name}", f"ABS({odd} - {place})"),
    ]


def _score(parts: Parts, smooth: Mapping[_Knots, str], output: int, known: Collection[str]) -> str:
    addends = [
        as_float(literal(float(parts.intercept[output]))),  # Else PostgreSQL would work in decimals.
        *(_look_up(term, smooth, output) for term in parts.terms),
    ]
    if "offset" in known:
        addends.append("exact_offset")
    if "exposure" in known:
        addends.append("LN(CASE WHEN exact_exposure > 0 THEN exact_exposure END)")
    return _sum(addends, "\n    + ")


def _sum(addends: Sequence[str], plus: str = " + ") -> str:
    while len(addends) > _MOST_ADDENDS:
        addends = [f"({plus.join(chunk)})" for chunk in _chunks(addends, _MOST_ADDENDS)]
    return plus.join(addends)


def _chunks(items: Sequence[str], size: int) -> list[Sequence[str]]:
    return [items[start : start + size] for start in range(0, len(items), size)]


def _look_up(term: Term, smooth: Mapping[_Knots, str], output: int) -> str:
    values = term.values[..., output]
    axes = [
        _Axis(smooth[at, tuple(grid.knots.tolist())], None)
        if len(grid.knots)
        else _Axis(f"level_{at}", grid.groups)
        for at, grid in zip(term.columns, term.grids, strict=True)
    ]
    # In a main effect, a cell that cannot be read makes the prediction NULL.
    if len(axes) > 1 or axes[0].groups is None:
        return _joint(axes, values) if len(axes) > 1 else _interpolated(axes, values)
    cases = [(NO_LEVEL, 0.0), *enumerate(values[axes[0].groups].tolist())]
    return f"CASE {axes[0].name} {' '.join(f'WHEN {k} THEN {literal(v)}' for k, v in cases)} END"


def _joint(axes: Sequence[_Axis], values: Floats) -> str:
    if not values.any():
        return "0e0"
    if not axes:
        return literal(float(values))
    name, groups = axes[0]
    if groups is None:
        return _interpolated(axes, values)
    cases = [
        f"WHEN {_in_group(name, np.flatnonzero(groups == group).tolist())} THEN {_joint(axes[1:], inner)}"
        for group, inner in enumerate(values)
        if inner.any()
    ]
    return f"CASE {' '.join(cases)} ELSE 0e0 END"


def _interpolated(axes: Sequence[_Axis], values: Floats) -> str:
    name = axes[0].name
    even, odd = (
        " ".join(
            f"WHEN {place} THEN {_joint(axes[1:], values[place])}" for place in range(first, len(values), 2)
        )
        for first in (0, 1)
    )
    return (
        f"CASE even_{name} {even} ELSE 0e0 END * share_{name} + "
        f"CASE odd_{name} {odd} ELSE 0e0 END * (1 - share_{name})"
    )


def _in_group(level: str, members: list[int]) -> str:
    if len(members) == 1:
        return f"{level} = {members[0]}"
    if members[-1] - members[0] == len(members) - 1:
        return f"{level} BETWEEN {members[0]} AND {members[-1]}"
    return f"{level} IN ({', '.join(map(str, members))})"


def _mean(parts: Parts) -> str:
    return "score_0" if parts.family.scale == "identity" else f"EXP({_clipped('score_0')})"


def _clipped(score: str) -> str:
    most = literal(_LARGEST_LOG)
    return f"CASE WHEN {score} < -{most} THEN -{most} WHEN {score} > {most} THEN {most} ELSE {score} END"


def _probabilities(query: Query, parts: Parts) -> list[tuple[str, str]]:
    """The largest score is taken off before EXP, so that nothing overflows."""
    named = [f"score_{output}" for output in range(len(parts.intercept))]
    scores = rivals = named if len(named) > 1 else ["0e0", *named]
    while len(rivals) > 1:
        winners = [_largest(chunk) for chunk in _chunks(rivals, _MOST_RIVALS)]
        rivals = [f"best_{place}_of_{len(winners)}" for place in range(len(winners))]
        query.select(zip(rivals, winners, strict=True))
    odds = [f"odds_{place}" for place in range(len(scores))]
    query.select(
        (name, f"EXP({_clipped(f'{s} - {rivals[0]}')})") for name, s in zip(odds, scores, strict=True)
    )
    query.select([("total", _sum(odds))])
    labelled = list(zip(odds, parts.classes, strict=True))
    choices = " ".join(f"WHEN {name} > {literal(1 - _TIE)} THEN {literal(label)}" for name, label in labelled)
    return [
        ("prediction", f"CASE {choices} END"),
        *((f"p_{label}", f"{name} / total") for name, label in labelled),
    ]


def _largest(rivals: Sequence[str]) -> str:
    """SQLite calls it MAX, and other databases GREATEST."""
    cases = [
        f"WHEN {' AND '.join(f'{one} >= {other}' for other in rivals[place + 1 :])} THEN {one}"
        for place, one in enumerate(rivals[:-1])
    ]
    return f"CASE {' '.join(cases)} ELSE {rivals[-1]} END" if cases else rivals[0]
